package dev.gpunode.core.node;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The next thing that the operator does for a node. Every write is conditional on the version of the object that was read. */
public sealed interface NodeAction {
    <R> R accept(Handler<R> handler);

    /** Carries out actions. A new kind of action does not compile until every handler has a method for it. */
    interface Handler<R> {
        R writeSpec(WriteSpec action);

        R writeStatus(WriteStatus action);

        R deleteGpuNode();

        R patchNode(PatchNode action);

        R setGpuHealthy(SetGpuHealthy action);

        R removeResource(RemoveResource action);

        R taintDevices(TaintDevices action);

        R listPods();

        R forceDelete(ForceDelete action);

        R evict(Evict action);

        R requeueAfter(RequeueAfter action);
    }

    /** Writes the spec of the GpuNode. It creates the GpuNode if there is none, and makes the Node its owner. */
    record WriteSpec(GpuNodeSpec spec) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.writeSpec(this);
        }
    }

    record WriteStatus(GpuNodeStatus status) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.writeStatus(this);
        }
    }

    record DeleteGpuNode() implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.deleteGpuNode();
        }
    }

    record PatchNode(NodeChange change, String purpose) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.patchNode(this);
        }
    }

    /** Writes the condition GpuHealthy of the Node, or removes it if it is null. */
    record SetGpuHealthy(@Nullable Condition condition) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.setGpuHealthy(this);
        }
    }

    /** Removes an extended resource from the status of the Node. */
    record RemoveResource(String resource) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.removeResource(this);
        }
    }

    /** Leaves the node with one DeviceTaintRule for each of these devices and no other, and then records that on the Node. */
    record TaintDevices(List<String> devices) implements NodeAction {
        private static final Duration RETRY_INTERVAL = Duration.ofMinutes(1);

        /** Returns the patch that records the result. The record stays on the Node for as long as any rule may exist. */
        public NodeChange outcome(boolean done, Instant now) {
            var failure =
                    devices.isEmpty() ? DeviceTaints.retryingAt(now.plus(RETRY_INTERVAL)) : DeviceTaints.UNAVAILABLE;
            return NodeChange.NONE.annotate(
                    WellKnownKeys.TAINTED_DEVICES, done ? DeviceTaints.valueFor(devices) : failure);
        }

        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.taintDevices(this);
        }
    }

    /** Lists the node's pods from the API server, because the next decision must not rely on the cache. */
    record ListPods() implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.listPods();
        }
    }

    /**
     * Makes a dry run of the evictions. Only if none is refused, it stores the log and then evicts the pods.
     *
     * @param dryRun the pods of the dry run, which are all that must leave the node
     * @param log the patch that stores the count of evictions, or null if the count is up to date
     * @param pods the pods to evict now
     */
    record Evict(List<PodView> dryRun, @Nullable NodeChange log, List<PodView> pods) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.evict(this);
        }
    }

    /** Deletes one of gpunode's own pods without waiting for the kubelet. */
    record ForceDelete(PodView pod) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.forceDelete(this);
        }
    }

    /** Ends the reconcile. The next one starts with the next event, or at the given time if there is one. */
    record RequeueAfter(@Nullable Instant until) implements NodeAction {
        @Override
        public <R> R accept(Handler<R> handler) {
            return handler.requeueAfter(this);
        }
    }
}
