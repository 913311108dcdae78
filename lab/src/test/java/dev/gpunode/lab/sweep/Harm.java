package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Judges each eviction by P6, and each claim that a node is Ready by P7, on the kernels and the kubelets' records. */
final class Harm implements MemoryCluster.Listener {
    /** An operand that has exited this many times will not start. */
    private static final int HOPELESS = 3;

    private static final int MAX_EVICTIONS = 3;
    private static final String PREPARED = "P6 prepare, then drain";

    /** What the checker has seen of one node. */
    private static final class Past {
        /** When a container last saw the GPUs, by boot. */
        final Map<String, Long> seenByAContainer = new HashMap<>();
        /** The bad targets that have shown here what they are. */
        final Set<Target> knownToFail = new HashSet<>();

        /** The revision that pods were last evicted for, and how many of them had come back in spite of the taint. */
        String evictedFor;

        int tolerantEvictions;
        /** The pods that a disruption budget guarded when the grant was given. */
        Set<String> guarded = Set.of();

        long openedAt;
        boolean written;
        /** Whether the host was as its grant asks, and offered its GPUs, when the grant was given. */
        boolean neededNothing;
    }

    private final World world;
    private final Map<String, Past> pasts = new HashMap<>();
    private Target target;

    Harm(World world) {
        this.world = world;
    }

    void containerSawGpus(SimNode node) {
        past(node.name).seenByAContainer.put(node.host.bootId(), world.time.now());
    }

    void hostWritten(SimNode node) {
        past(node.name).written = true;
    }

    boolean isValidated(SimNode node, String bootId) {
        return past(node.name).seenByAContainer.containsKey(bootId);
    }

    @Override
    public void policy(String name, GpuNodePolicy after) {
        if (name.equals(World.POLICY)) {
            var asked =
                    after == null ? null : Target.withRevision(after.revision()).orElse(null);
            if (asked != target) {
                pasts.values().forEach(past -> past.knownToFail.clear());
            }
            target = asked;
        }
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        var past = past(name);
        if (before == null || after == null) {
            past.evictedFor = null;
            return;
        }
        if (!Objects.equals(
                before.annotations().get(WellKnownKeys.RETRY),
                after.annotations().get(WellKnownKeys.RETRY))) {
            past.knownToFail.clear();
            past.evictedFor = null;
        }
        if (!before.hasJournal()
                && after.journal()
                        .readable()
                        .filter(journal -> !journal.acting())
                        .isPresent()) {
            past.openedAt = world.time.now();
            past.written = false;
            past.tolerantEvictions = 0;
        } else if (before.hasJournal() && !after.hasJournal() && past.written) {
            // What a container saw before the host was changed proves nothing now.
            past.seenByAContainer.values().removeIf(time -> time < past.openedAt);
        }
        if (world.refusesDaemonSets && goesForwardUnderAGrant(world.node(name))) {
            OperandKind.revisionsIn(after.labels())
                    .forEach((kind, revision) -> unless(
                            revision.equals(before.labels().get(kind.revisionLabel()))
                                    || checksARepair(kind, after)
                                    || world.cluster.operandSets.values().stream()
                                            .anyMatch(set -> set.kind() == kind
                                                    && set.revision().equals(revision)),
                            PREPARED,
                            () -> name + " was drained, and the DaemonSet of its " + kind + " is refused"));
        }
        var gpuNode = world.cluster.gpuNodes.get(name);
        unless(
                before.hasJournal() || !after.hasJournal() || gpuNode == null || !Uninstalling.hasStoodDown(gpuNode),
                "P2 an agent that has stood down starts nothing",
                () -> name + " opens "
                        + after.journal().readable().map(TraceText::of).orElse("a journal"));
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        if (world.writer() != Writer.OPERATOR || before == null || after == null) {
            return;
        }
        var node = world.node(name);
        var grant = after.getSpec().grant();
        if (!Objects.equals(before.getSpec().revision(), after.getSpec().revision())) {
            past(name).evictedFor = null;
        }
        if (grant != null && before.getSpec().grant() == null) {
            var report = after.getStatus().report();
            past(name).guarded = Set.copyOf(world.cluster.guarded);
            past(name).neededNothing = grant.scope().purpose() == null
                    && report.serving()
                    && report.bootId().equals(node.host.bootId())
                    && !node.struck
                    && Target.withRevision(grant.scope().revision())
                            .filter(asked -> isAt(node, asked))
                            .isPresent();
        }
        if (isConverged(after)
                && !before.getStatus().conditions().equals(after.getStatus().conditions())) {
            Target.withRevision(after.getSpec().revision()).ifPresent(asked -> {
                Supplier<String> what = () -> name + " is called Ready at " + asked;
                unless(
                        !asked.isBad() || (!asked.usesDra() && node.hasSwitchedOff(OperandKind.DEVICE_PLUGIN)),
                        "P7 Ready means usable",
                        what);
                unless(
                        !asked.isForContainers()
                                || isValidated(node, after.getStatus().report().bootId()),
                        "P7 Ready means usable",
                        () -> what.get() + ", but no container has seen its GPUs since they changed");
            });
        }
    }

    @Override
    public void pod(String name, PlacedPod before, PlacedPod after) {
        var node = world.node(name);
        if (world.writer() == Writer.OTHER) {
            var operand = after == null ? null : after.facts().operand();
            unless(
                    operand == null || !"ImagePullBackOff".equals(operand.waiting()) || !goesForwardUnderAGrant(node),
                    PREPARED,
                    () -> name + " was drained, and cannot pull the image of its " + operand.kind());
            if (operand != null
                    && operand.restarts() >= HOPELESS
                    && !operand.ready()
                    && !node.struck
                    && target != null
                    && target.isBad()
                    && node.object() != null
                    && node.object()
                            .journal()
                            .readable()
                            .filter(journal -> !journal.progress().rollingBack()
                                    && Target.withRevision(journal.to().revision())
                                                    .orElse(null)
                                            == target)
                            .isPresent()) {
                past(name).knownToFail.add(target);
            }
        } else if (after != null && after.facts().terminating() && after.facts().use() != PodView.Use.NONE) {
            var gpuNode = world.cluster.gpuNodes.get(name);
            if (gpuNode != null && gpuNode.getSpec().grant() != null) {
                evicted(node, after.facts(), gpuNode.getSpec().grant());
            }
        }
    }

    private void evicted(SimNode node, PodView pod, Grant grant) {
        var past = past(node.name);
        var asked = Target.withRevision(grant.scope().revision()).orElse(null);
        Supplier<String> what = () -> pod + " is evicted for " + asked;
        boolean forSharing = asked != null && world.sharing.needsEviction(node, pod, asked);
        unless(
                !past.neededNothing || forSharing,
                "P6 no needless eviction",
                () -> what.get() + ", which changes none of the GPUs");
        unless(
                !past.knownToFail.contains(asked) || node.struck,
                "P6 no eviction for a known failure",
                () -> what.get() + ", which has failed there");
        unless(
                !Controllers.roleOf(pod).equals(ProtectedPod.BARE),
                "P6 no work is destroyed",
                () -> what.get() + ", and nothing will start it again");
        var staying = world.cluster.podFacts(node.name).stream()
                .filter(other -> !other.terminating()
                        && isInScope(node, other, grant)
                        && (Controllers.roleOf(other).equals(ProtectedPod.BARE)
                                || (past.guarded.contains(other.name())
                                        && world.cluster.guarded.contains(other.name()))))
                .toList();
        unless(
                staying.isEmpty(),
                "P6 none is evicted until all can be",
                () -> what.get() + ", while " + staying + " cannot leave");
        if (!grant.scope().revision().equals(past.evictedFor)) {
            past.evictedFor = grant.scope().revision();
            past.tolerantEvictions = 0;
        }
        past.tolerantEvictions += Controllers.roleOf(pod).equals(ProtectedPod.TOLERANT) ? 1 : 0;
        unless(past.tolerantEvictions <= MAX_EVICTIONS, "P6 no pod is evicted over and over", what);
    }

    /** A reset or a reboot is needed whether or not the claim check can run after it. */
    private static boolean checksARepair(OperandKind kind, NodeView node) {
        return kind == OperandKind.CLAIM_CHECK
                && node.journal().readable().filter(Journal::keepsTarget).isPresent();
    }

    /** An operand that an admin had switched off was rightly not prepared, so a node whose labels were edited does not count. */
    private static boolean goesForwardUnderAGrant(SimNode node) {
        return !node.struck
                && node.object() != null
                && node.object()
                        .journal()
                        .readable()
                        .filter(journal ->
                                journal.grant() != null && !journal.progress().rollingBack())
                        .isPresent();
    }

    /** Whether the pod has a whole GPU that is in the grant's scope. */
    private static boolean isInScope(SimNode node, PodView pod, Grant grant) {
        var unit = node.kubelet.devices.given().get(pod.uid());
        return unit != null
                && grant.scope().gpus().stream()
                        .anyMatch(gpu -> Gpu.uuidAt(gpu.toString()).equals(unit.id()));
    }

    private boolean isAt(SimNode node, Target asked) {
        var host = node.host.summary();
        // The policy has NVSwitches and their bridges on VFIO only for a whole board.
        boolean switchesPassed = Stream.of(host.drivers(), host.otherDrivers())
                .flatMap(drivers -> drivers.entrySet().stream())
                .anyMatch(function -> "vfio-pci".equals(function.getValue())
                        && Fleet.GPUS.stream()
                                .noneMatch(gpu -> function.getKey().startsWith(gpu.substring(0, gpu.indexOf('.')))));
        return switchesPassed == (asked == Target.WHOLE_BOARD)
                && GpuStates.of(host).equals(asked.gpus)
                && Features.driverStateOf(host).equals(asked.features.driverState())
                && asked.usesDra() == node.kubelet.runs(OperandKind.DRA_DRIVER)
                && world.sharing.keepsItsDaemon(node, asked)
                && (world.fleet.hasOwnDriver() || Objects.equals(host.driverVersion(), asked.version));
    }

    private static boolean isConverged(GpuNode gpuNode) {
        return gpuNode.getStatus().conditions().stream()
                .anyMatch(condition ->
                        condition.type().equals(Condition.READY) && Reason.of(condition.reason()) == Reason.CONVERGED);
    }

    private Past past(String node) {
        return pasts.computeIfAbsent(node, name -> new Past());
    }
}
