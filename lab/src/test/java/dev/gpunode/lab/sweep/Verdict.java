package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Allocatable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** What must hold once the faults have stopped: each node is at its target or says truly why not, and nothing is written. */
record Verdict(World world) {
    /** A node has stopped, though no fault lasts. */
    static final String UNAIDED = "P1 it recovers unaided";

    private static final String REACHED = "P1 it converges";
    private static final String TRUE = "P3 what it says is true";
    /** The lasting faults that give these reasons do nothing to a host. */
    private static final Set<Reason> MERELY_WAITING =
            Set.of(Reason.SUSPENDED, Reason.AWAITING_APPROVAL, Reason.POLICY_CONFLICT, Reason.OPERAND_REJECTED);

    /**
     * @param excuses for each node, the reasons that a fault which still lasts makes true
     * @return whether every node is at its target
     */
    boolean check(Function<SimNode, Set<Reason>> excuses) {
        new HealthVerdict(world).check();
        world.providers.requireNoPodStranded();
        var policy = world.cluster.policies.get(World.POLICY);
        boolean allReady = true;
        // A node that only waits for another is judged last, so that a failure names the cause.
        var inOrder = new ArrayList<>(world.nodes);
        inOrder.sort(Comparator.comparing(
                node -> reason(node) == Reason.ROLLOUT_HALTED || reason(node) == Reason.WAITING_FOR_BUDGET));
        for (var node : inOrder) {
            var shortfall = world.left ? shortfallAfterLeaving(node) : shortfall(node, world.target);
            var ready = ready(node);
            allReady &= ready.isTrue();
            if (ready.isTrue()) {
                unless(
                        shortfall.isEmpty() || missesAnUnmanagedCard(node),
                        TRUE,
                        () -> node.name + " is Ready, but " + shortfall.orElseThrow());
                continue;
            }
            Supplier<String> what = () -> node.name + " rests at " + ready.reason() + ": " + ready.message()
                    + " In fact " + shortfall.orElse("it is at its target");
            boolean anyLasts = world.target.isBad()
                    || world.nodes.stream().anyMatch(any -> !excuses.apply(any).isEmpty());
            unless(isExcused(node, excuses), anyLasts ? REACHED : UNAIDED, what);
            if (MERELY_WAITING.containsAll(excuses.apply(node))
                    && node.gpus.stream().allMatch(gpu -> gpu.fault == null)
                    && !isKeptFromARepair(node)
                    && !tookThePluginUntried(node)) {
                requireUnharmed(node);
            }
            unless(ready.message().contains(node.name), "P3 it names the node", what);
            unless(
                    node.object().hasJournal()
                            || LabelPause.ours(node.object().labels()).isEmpty()
                            || excuses.apply(node).contains(Reason.AGENT_LOST),
                    "P1 no pause without an owner",
                    what);
            unless(
                    node.object().hasJournal() || node.object().taintedBy().isEmpty() || isAwaited(node),
                    "P1 no taint without a transition",
                    what);
        }
        if (policy != null) {
            var summary = Condition.find(policy.getStatus().conditions(), Condition.READY)
                    .orElseThrow();
            unless(
                    summary.isTrue() == allReady && !(world.left && allReady),
                    TRUE,
                    () -> "the policy says " + summary.reason() + ": " + summary.message());
        }
        requireSilence();
        return allReady;
    }

    /** A node whose pod is left to finish keeps its grant, and takes no new work. */
    private boolean isAwaited(SimNode node) {
        var grant = world.cluster.gpuNodes.get(node.name).getSpec().grant();
        return grant != null
                && !grant.cleared()
                && (hasPod(node, ProtectedPod.BARE)
                        || (world.pace == RolloutSettings.PATIENT && hasPod(node, ProtectedPod.TOLERANT)));
    }

    private boolean hasPod(SimNode node, String role) {
        return world.cluster.podFacts(node.name).stream()
                .anyMatch(pod -> Controllers.roleOf(pod).equals(role));
    }

    /**
     * The node lost its GPUs to a fault and not to a change: its operands' pods went with a deleted Node, or the fault struck its host.
     * A lasting fault withholds the DaemonSets, or the grant, that the repair needs.
     */
    private boolean isKeptFromARepair(SimNode node) {
        var report = world.cluster.gpuNodes.get(node.name).getStatus().report();
        boolean lostItsDriver = node.recreated
                && !world.fleet.hasOwnDriver()
                && !node.kubelet.devices.given().isEmpty()
                && world.cluster.podFacts(node.name).stream().noneMatch(PodView::loadsDriver);
        return (node.recreated && world.refusesDaemonSets)
                || report.request() != null
                        && (lostItsDriver
                                || world.providers.hasClaimForALostDevice(node)
                                || (node.struck
                                        && (report.halfChanged()
                                                || (report.applied() != null
                                                        && report.request()
                                                                .revision()
                                                                .equals(report.applied()
                                                                        .revision())))));
    }

    /** An admin's label kept the plugin off while the node took the revision, so it offered no GPU then, and nothing could be tried. */
    private boolean tookThePluginUntried(SimNode node) {
        return world.target == Target.CRASHING_PLUGIN
                && reason(node) == Reason.OPERAND_NOT_READY
                && world.safety.arrivedWithThePluginOff(node);
    }

    /** A node that waits, or whose change has failed, still offers every GPU of the last target that it reached. */
    private void requireUnharmed(SimNode node) {
        var reached = Safety.checkpoint(node)
                .map(AgentCheckpoint::applied)
                .filter(applied -> !applied.cards().isEmpty())
                .flatMap(applied -> Target.withRevision(applied.revision()));
        if (reached.isPresent()) {
            var shortfall = shortfall(node, reached.get());
            unless(
                    shortfall.isEmpty(),
                    "P6 a failed change costs no GPU",
                    () -> node.name + " rests at " + reason(node) + ", and is not at " + reached.get() + "; "
                            + shortfall.orElseThrow());
        }
    }

    void requireAt(SimNode node, Target target) {
        var shortfall = shortfall(node, target);
        unless(shortfall.isEmpty(), REACHED, () -> node.name + " is not at " + target + "; " + shortfall.orElseThrow());
    }

    /** A restored host is not gpunode's to watch. It is judged once its card is back. */
    private boolean missesAnUnmanagedCard(SimNode node) {
        return node.unplugged && world.left && world.restores;
    }

    /** A node may stop for a lasting fault of its own, or wait behind a node that has one. */
    private boolean isExcused(SimNode node, Function<SimNode, Set<Reason>> excuses) {
        var stopped = world.nodes.stream()
                .filter(other -> excuses.apply(other).contains(reason(other))
                        || blamesTheTarget(other)
                        || waitsForFaultyNode(other))
                .toList();
        return stopped.contains(node)
                ? isSo(node)
                : switch (reason(node)) {
                    case ROLLOUT_HALTED ->
                        world.nodes.stream()
                                .anyMatch(other ->
                                        failedAtTheTarget(other) || (hasBegun(other) && (stopped.contains(other) || (!stopped.isEmpty() && reason(other) == Reason.WAITING_FOR_BUDGET))));
                    case WAITING_FOR_BUDGET -> !stopped.isEmpty();
                    default -> false;
                };
    }

    /** A node whose GPU gpunode may not repair uses the budget, whatever else it waits for. */
    boolean waitsForFaultyNode(SimNode node) {
        return reason(node) == Reason.WAITING_FOR_BUDGET
                && world.nodes.stream()
                        .anyMatch(other -> other != node
                                && !new HealthVerdict(world).excuses(other).isEmpty());
    }

    /** Whether the world bears out a reason that a lasting fault allows. */
    private boolean isSo(SimNode node) {
        var labels = node.object().labels();
        return switch (reason(node)) {
            case SUSPENDED -> node.object().isHeld() || world.pace == RolloutSettings.SUSPENDED;
            case LABEL_REENABLED ->
                node.object().journal().readable().stream()
                        .flatMap(journal -> journal.labels().keySet().stream())
                        .anyMatch(LabelPause.enabled(labels)::containsKey);
            case AWAITING_APPROVAL ->
                world.pace == RolloutSettings.MANUAL && !world.revision().equals(world.approved);
            case DRAIN_BLOCKED ->
                node.lodgers.isEmpty() || hasPod(node, ProtectedPod.BARE) || hasPod(node, ProtectedPod.TOLERANT);
            case OPERAND_REJECTED -> world.refusesDaemonSets;
            case OPERAND_NOT_READY ->
                tookThePluginUntried(node)
                        || world.cluster.podFacts(node.name).stream()
                                .anyMatch(pod -> pod.operand() != null
                                        && "ImagePullBackOff"
                                                .equals(pod.operand().waiting()));
            case FOREIGN_PAUSE -> !LabelPause.foreign(labels).isEmpty();
            case REBOOT_REQUIRED -> node.child != null || node.host.hasPendingMigMode();
            default -> true;
        };
    }

    /** The policy asks for what no host can reach, and this node has found that out. */
    boolean blamesTheTarget(SimNode node) {
        if ((world.target == Target.MISSING_IMAGE && reason(node) == Reason.IMAGE_PULL_FAILED)
                || tookThePluginUntried(node)) {
            return true;
        }
        return (reason(node) == Reason.TRANSITION_FAILED || reason(node) == Reason.VALIDATION_FAILED)
                && failedAtTheTarget(node);
    }

    /** Whether a transition to what the policy now asks, a restore included, has begun on the node. */
    private boolean hasBegun(SimNode node) {
        return world.left
                ? world.safety.tried(node, world.revision() + "-restore")
                : world.safety.tried(node, world.target);
    }

    private boolean failedAtTheTarget(SimNode node) {
        return world.target.isBad() && world.safety.tried(node, world.target);
    }

    boolean isReady(SimNode node) {
        return ready(node).isTrue();
    }

    Reason reason(SimNode node) {
        return Reason.of(ready(node).reason());
    }

    private Condition ready(SimNode node) {
        var gpuNode = world.cluster.gpuNodes.get(node.name);

        unless(
                gpuNode != null
                        && gpuNode.getStatus().observedGeneration()
                                == gpuNode.getMetadata().getGeneration(),
                "P3 it says something",
                () -> node.name + " has no current status");
        return Condition.find(gpuNode.getStatus().conditions(), Condition.READY).orElseThrow();
    }

    private Optional<String> shortfallAfterLeaving(SimNode node) {
        // A policy does not wait for a Node that has been deleted.
        if (!world.restores || (node.recreated && shortfall(node, world.target).isEmpty())) {
            return shortfall(node, world.target);
        }
        var left = Stream.concat(node.object().labels().keySet().stream(), node.host.files().keySet().stream())
                .filter(name -> !name.equals(WellKnownKeys.AGENT_LABEL)
                        && (name.contains("gpunode") || name.startsWith("run/nvidia")))
                .filter(name -> !(name.equals(AgentCheckpoint.PATH) && recordsOnlyFaults(node)))
                .toList();
        return shortfall(node, world.fleet.hasOwnDriver() ? Target.FOUND_ON_DRIVER : Target.FOUND_BARE)
                .or(() -> Optional.of("it still has " + left)
                        .filter(words -> !left.isEmpty() && world.cluster.policies.isEmpty()));
    }

    /** Only the GpuNode tells that a host was restored. Once that is deleted, the agent records faults as on any node without a policy. */
    private static boolean recordsOnlyFaults(SimNode node) {
        return node.recreated
                && Safety.checkpoint(node)
                        .filter(stored -> stored.health() != null
                                && stored.applied() == null
                                && stored.history().isEmpty()
                                && stored.firstSeen().isEmpty())
                        .isPresent();
    }

    /** How the kernel, the kubelet and the Node differ from what the admin asked for. */
    private Optional<String> shortfall(SimNode node, Target target) {
        var object = node.object();
        var host = node.host.summary();
        var wrong = new ArrayList<String>();
        expect(wrong, "its GPUs", GpuStates.of(host), target.gpus);
        for (int i = 0; i < Fleet.GPUS.size(); i++) {
            var audio = Fleet.GPUS.get(i).replace(".0", ".1");
            if (host.drivers().containsKey(audio)) {
                expect(
                        wrong,
                        "whether a GPU's audio function is on VFIO",
                        "vfio-pci".equals(host.drivers().get(audio)),
                        target.gpus.get(i).equals("vfio-pci"));
            }
        }
        if (!world.fleet.hasOwnDriver()) {
            expect(wrong, "its driver", host.driverVersion(), target.version);
            expect(
                    wrong,
                    "its driver roots",
                    Collections.frequency(host.mounts(), "/run/nvidia/driver"),
                    target.version == null ? 0 : 1);
        } else if (target.gpus.stream().anyMatch(gpu -> gpu.startsWith("nvidia"))) {
            expect(
                    wrong,
                    "whether its persistence daemon runs",
                    host.services().contains("nvidia-persistenced.service"),
                    true);
        }
        expect(
                wrong,
                "whether the host has its own mounts",
                host.mounts().containsAll(List.of("/dev/pts", "/sys/fs/cgroup")),
                true);
        var offers = new TreeMap<String, Long>();
        node.kubelet.devices.present().stream()
                .filter(unit -> !target.name().startsWith("FOUND"))
                .filter(unit -> unit.kind() != Allocatable.Kind.GPU_IN_MIG_MODE
                        && (unit.kind().isForVirtualMachines()
                                || !(target.usesDra()
                                        || node.hasSwitchedOff(OperandKind.DEVICE_PLUGIN)
                                        || target.name().contains("VGPU"))))
                .forEach(unit -> offers.merge(
                        target.features.advertisedName(unit.resource()), (long) target.features.replicas(), Long::sum));
        expect(wrong, "what it advertises", object.gpuResources(), offers);
        expectSlice(wrong, node, target);
        expect(
                wrong,
                "its driver's files, parameters and GPUDirect modules",
                Features.driverStateOf(host),
                target.features.driverState());
        expect(
                wrong,
                "whether an MPS control daemon runs",
                world.cluster.podFacts(node.name).stream()
                        .anyMatch(pod -> pod.runs(OperandKind.MPS_CONTROL_DAEMON)
                                && pod.operand().ready()),
                target.features.mps());
        if (!target.features.mps()) {
            expect(wrong, "its GPUs that take only one process", host.exclusiveGpus(), List.of());
        }
        if (wrong.isEmpty()) {
            expect(
                    wrong,
                    "its GPU labels",
                    GpuLabelRules.on(object),
                    awaitsItsFirstLabels(node) ? Map.of() : GpuLabelRules.expected(node, target));
        }
        if (target.isForContainers()) {
            expect(
                    wrong,
                    "whether a container has seen its GPUs in this boot",
                    world.harm.isValidated(node, node.host.bootId()),
                    true);
        }
        expectNoTraceOfATransition(wrong, node, target);
        return wrong.stream().findFirst();
    }

    /** A first setup does not wait for its DaemonSets. If that of GPU Feature Discovery is refused, the node has lost no label. */
    private boolean awaitsItsFirstLabels(SimNode node) {
        return world.refusesDaemonSets && world.gpuLabels.hasNeverBeenDescribed(node) && !isReady(node);
    }

    private void expectSlice(List<String> wrong, SimNode node, Target target) {
        var usable = node.kubelet.devices.present().stream()
                .filter(unit -> target.usesDra()
                        && unit.kind() != Allocatable.Kind.GPU_IN_MIG_MODE
                        && !unit.kind().isForVirtualMachines());
        expect(
                wrong,
                "its ResourceSlice",
                node.claims.published().stream()
                        .map(device -> device.device().id())
                        .sorted()
                        .toList(),
                usable.map(Allocatable::id).sorted().toList());
        expect(
                wrong,
                "whether pods can claim its GPUs",
                node.kubelet.devices.manager.dra().hasPlugin() && world.cluster.dra.hasDeviceClasses,
                target.usesDra());
        expect(wrong, "whether a claim check runs", node.kubelet.runs(OperandKind.CLAIM_CHECK), false);
    }

    private void expectNoTraceOfATransition(List<String> wrong, SimNode node, Target target) {
        var object = node.object();
        var labels = new TreeMap<>(object.labels());
        labels.keySet().removeIf(key -> !key.startsWith(DeployLabels.PREFIX));
        var wished = new TreeMap<>(node.wishes);
        wished.keySet()
                .removeIf(key ->
                        !labels.containsKey(key) && wished.get(key).equals("true") && world.safety.created(node, key));
        OperandKind.revisionsIn(object.labels())
                .keySet()
                .forEach(kind -> wished.putIfAbsent(kind.deployLabel(), "true"));
        if (target.usesDra()) {
            // The label stays for the next check, and selects no pod without a revision label.
            labels.remove(OperandKind.CLAIM_CHECK.deployLabel(), "true");
        }
        expect(wrong, "its labels", labels, wished);
        expect(wrong, "its taint", object.taintedBy(), Optional.empty());
        expect(
                wrong,
                "its grant",
                Optional.ofNullable(world.cluster.gpuNodes.get(node.name))
                        .map(gpuNode -> gpuNode.getSpec().grant()),
                Optional.empty());
        expect(
                wrong,
                "what is left of its annotations",
                Stream.of(WellKnownKeys.JOURNAL, WellKnownKeys.SCALE_DOWN_DISABLED, WellKnownKeys.SCALE_DOWN_WAS)
                        .filter(object.annotations()::containsKey)
                        .toList(),
                List.of());
    }

    private static void expect(List<String> wrong, String subject, Object found, Object wanted) {
        if (!Objects.equals(found, wanted)) {
            wrong.add(subject + ": " + found + ", not " + wanted);
        }
    }

    /** A write now is either chatter, or work whose wake-up was missed. */
    private void requireSilence() {
        int before = world.writes;
        world.time.tell(() -> "SILENCE is expected");
        world.nodes.forEach(node -> world.cluster.heartbeat(node.name));
        world.operator.resync();
        world.nodes.forEach(node -> node.agent.wake(100));
        world.time.pass(5 * Timeline.SECOND);
        unless(
                world.writes == before,
                "P5 silence",
                () -> "a resync of a fleet at rest makes " + (world.writes - before) + " writes");
    }
}
