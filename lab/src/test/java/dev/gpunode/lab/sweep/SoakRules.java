package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.agent.AgentCheckpoint;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Judges rollout.soak: the other nodes wait for the canary, and a fault on it fails the revision. */
final class SoakRules implements MemoryCluster.Listener {
    private final World world;

    /** The grant of each canary, for as long as the node keeps its GpuNode and its revision. */
    private final Map<SimNode, Grant> canaries = new HashMap<>();

    private final Set<SimNode> faulted = new HashSet<>();

    SoakRules(World world) {
        this.world = world;
    }

    /** A fault that the agent must see has just struck the node. */
    void struck(SimNode node) {
        if (isSoaking(node, 30 * Timeline.SECOND)) {
            faulted.add(node);
        }
    }

    /** For a retry by an admin, which forgets the failure. */
    void forgetFaults() {
        faulted.clear();
    }

    void requireFailures() {
        for (var node : faulted) {
            var revision = canaries.get(node).scope().revision();
            unless(
                    node.struck || hasFailed(node, revision),
                    "P6 a fault fails the soak",
                    () -> node.name + " had a fault while it soaked " + revision);
        }
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        if (!world.health.soaks() || world.left) {
            return;
        }
        var node = world.node(name);
        var known = canaries.get(node);
        if (known != null
                && (after == null
                        || !known.scope().revision().equals(after.getSpec().revision())
                        || !World.POLICY.equals(after.getSpec().policy()))) {
            canaries.remove(node);
            faulted.remove(node);
        }
        var grant = after == null ? null : after.getSpec().grant();
        if (grant == null
                || before == null
                || before.getSpec().grant() != null
                || grant.scope().purpose() != null
                || !grant.policy().equals(World.POLICY)) {
            return;
        }
        var revision = grant.scope().revision();
        if (world.nodes.stream()
                        .noneMatch(any -> world.safety.tried(any, revision) || (any != node && runs(any, revision)))
                && !hasFault(node)
                && !after.getStatus().report().health().hasFaults()) {
            canaries.put(node, grant);
        }
        boolean passed = world.nodes.stream()
                .flatMap(SoakRules::successes)
                .anyMatch(past -> past.revision().equals(revision) && !isRecent(past, 0));
        canaries.forEach((canary, its) -> unless(
                canary == node
                        || passed
                        || !its.scope().revision().equals(revision)
                        || canary.struck
                        || hasFault(canary)
                        || hasFailed(canary, revision)
                        || world.safety.tried(node, revision)
                        || !isSoaking(canary, 0),
                "P6 the canary soaks first",
                () -> name + " is granted " + revision + " while " + canary.name + " soaks"));
    }

    /** Whether the node has changed as a canary, and its soak lasts at least so much longer. */
    private boolean isSoaking(SimNode node, long longer) {
        var grant = canaries.get(node);
        return grant != null
                && successes(node).anyMatch(past -> grant.id().equals(past.grant()) && isRecent(past, longer));
    }

    private boolean isRecent(PastTransition past, long margin) {
        return world.time.millis() + margin < past.endedAt().toEpochMilli() + HealthPolicy.SOAK;
    }

    private boolean hasFailed(SimNode node, String revision) {
        return world.cluster
                .gpuNodes
                .get(node.name)
                .getStatus()
                .report()
                .failed()
                .contains(revision);
    }

    /** A revision that a node has never left needs no canary when the policy returns to it. */
    private static boolean runs(SimNode node, String revision) {
        return successes(node).anyMatch(past -> past.revision().equals(revision))
                && Safety.checkpoint(node)
                        .map(AgentCheckpoint::applied)
                        .filter(applied -> applied.revision().equals(revision))
                        .isPresent();
    }

    private static boolean hasFault(SimNode node) {
        return node.gpus.stream().anyMatch(gpu -> gpu.fault != null);
    }

    private static Stream<PastTransition> successes(SimNode node) {
        return Safety.checkpoint(node).stream()
                .flatMap(checkpoint -> checkpoint.history().stream())
                .filter(past -> past.outcome() == PastTransition.Outcome.SUCCEEDED);
    }
}
