package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.SECOND;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import java.util.List;
import java.util.function.BooleanSupplier;

/** The writes of the chart's uninstall hook, as far as they get in the time. Then gpunode is installed again. */
record Uninstalling(World world, long endsAt) {
    static boolean hasStoodDown(GpuNode gpuNode) {
        var report = gpuNode.getStatus().report();
        return gpuNode.getSpec().equals(GpuNodeSpec.UNINSTALLING)
                && report != null
                && report.blockers().stream().anyMatch(blocker -> blocker.reason() == Reason.LEFT);
    }

    void begin() {
        mark(true);
        world.time.after(left(), () -> {
            world.time.tell(() -> "ADMIN installs gpunode again");
            mark(false);
        });
        once(this::havePoliciesLeft, () -> {
            world.time.tell(() -> "ADMIN's hook stops the operator");
            world.operator.kill(left());
            once(this::haveAgentsStoodDown, this::removeAgents);
        });
    }

    private void mark(boolean uninstalling) {
        List.copyOf(world.cluster.policies.keySet())
                .forEach(name ->
                        world.cluster.annotatePolicy(name, WellKnownKeys.UNINSTALLING, uninstalling ? "true" : null));
    }

    private boolean havePoliciesLeft() {
        return world.cluster.policies.values().stream()
                .allMatch(policy -> !policy.hasFinalizer(WellKnownKeys.FINALIZER)
                        && Condition.find(policy.getStatus().conditions(), Condition.READY)
                                .filter(ready -> Reason.of(ready.reason()) == Reason.LEFT)
                                .isPresent());
    }

    private boolean haveAgentsStoodDown() {
        boolean all = true;
        for (var node : world.nodes) {
            var gpuNode = world.cluster.gpuNodes.get(node.name);
            if (gpuNode != null && node.object() != null) {
                var told = gpuNode.getSpec().equals(GpuNodeSpec.UNINSTALLING)
                        ? gpuNode
                        : world.cluster.writeSpec(node.object(), gpuNode, GpuNodeSpec.UNINSTALLING);
                all &= !node.object().hasJournal() && (hasStoodDown(told) || !node.agent.isRunning());
            }
        }
        return all;
    }

    private void removeAgents() {
        world.time.tell(() -> "ADMIN's hook removes the agents and the GpuNodes");
        for (var node : world.nodes) {
            node.kubelet.keepAgentDown(1);
            world.time.after(left(), () -> node.kubelet.keepAgentDown(-1));
        }
        List.copyOf(world.cluster.gpuNodes.values()).forEach(world.cluster::delete);
    }

    private void once(BooleanSupplier condition, Runnable next) {
        world.time.after(5 * SECOND, () -> {
            if (left() <= 0) {
                return;
            }
            if (world.time.now() >= world.apiDownUntil() && condition.getAsBoolean()) {
                next.run();
            } else {
                once(condition, next);
            }
        });
    }

    private long left() {
        return endsAt - world.time.now();
    }
}
