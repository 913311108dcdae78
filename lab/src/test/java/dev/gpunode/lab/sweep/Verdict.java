package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;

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
            var shortfall = world.left ? new Shortfall(world).afterLeaving(node) : shortfall(node, world.target);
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
                    && !tookThePluginUntried(node)
                    && !tookTheDraDriverUntried(node)) {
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

    /** A card was unplugged while the node took the revision, so its DRA driver did publish every device that there was. */
    private boolean tookTheDraDriverUntried(SimNode node) {
        return world.target == Target.PARTIAL_DRA
                && reason(node) == Reason.NOT_ADVERTISED
                && world.safety.arrivedWithoutACard(node);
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
        Predicate<SimNode> lacksASlot = waiting -> reason(waiting) == Reason.WAITING_FOR_BUDGET
                && (!stopped.isEmpty()
                        || world.nodes.stream()
                                .anyMatch(other -> other != waiting && isDownFor(excuses.apply(other), other)));
        Predicate<SimNode> halts = other ->
                failedAtTheTarget(other) || (hasBegun(other) && (stopped.contains(other) || lacksASlot.test(other)));
        if (stopped.contains(node)) {
            return isSo(node);
        }
        return lacksASlot.test(node)
                || (reason(node) == Reason.ROLLOUT_HALTED
                        && world.nodes.stream().anyMatch(halts));
    }

    /** Whether a lasting fault keeps the node out of service. It then uses the budget, even if its reason is about a new revision. */
    boolean isDownFor(Set<Reason> excuses, SimNode node) {
        if (!excuses.contains(Reason.TRANSITION_FAILED)) {
            return false;
        }
        var report = world.cluster.gpuNodes.get(node.name).getStatus().report();
        return report != null && !report.serving();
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
                || tookThePluginUntried(node)
                || tookTheDraDriverUntried(node)) {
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

    boolean asksForARetry(SimNode node) {
        return ready(node).message().contains(WellKnownKeys.retryCommand(node.name));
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

    private Optional<String> shortfall(SimNode node, Target target) {
        return new Shortfall(world).of(node, target);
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
