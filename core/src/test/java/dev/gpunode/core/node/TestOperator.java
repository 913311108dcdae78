package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.health.HealthBreaker;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Carries out the state machine's actions on a {@link TestNode}. Each reconcile starts from stored state, as after a restart. */
final class TestOperator implements NodeAction.Handler<NodeState> {
    final List<String> evicted = new ArrayList<>();

    /** The purpose of each patch of the Node, in order with the device taints, GpuHealthy writes and pod deletions. */
    final List<String> patches = new ArrayList<>();

    /** The API server's message for each pod whose eviction it refuses in the dry run. */
    final Map<String, String> refusedInDryRun = new HashMap<>();

    /** The same for the evictions that it refuses only after the dry run. */
    final Map<String, String> refusedLater = new HashMap<>();

    Instant now = TestNode.NOW;
    boolean agentReady = true;
    List<PodView> cachedPods = List.of();
    List<PodView> livePods = List.of();
    StatusReason notStarting;
    Assignment lastGood;
    boolean hasDeviceTaints = true;
    boolean refusesDeviceTaints;
    List<String> taintedDevices = List.of();
    HealthBreaker breaker = HealthBreaker.CLOSED;

    private final TestNode node;
    private NodeState state;

    TestOperator(TestNode node) {
        this.node = node;
    }

    /** Reconciles a node whose pods the cache shows correctly. */
    void reconcileWith(PodView... pods) {
        cachedPods = List.of(pods);
        livePods = cachedPods;
        reconcile();
    }

    /** Returns when the state machine wants to be asked again. */
    Instant reconcile() {
        state = new NodeState(
                now,
                node.member(),
                agentReady,
                NodePods.cached(cachedPods),
                null,
                null,
                lastGood,
                notStarting,
                breaker);
        for (int i = 0; i < 20; i++) {
            var action = new NodeStateMachine(state).decide();
            state = action.accept(this);
            if (action instanceof NodeAction.RequeueAfter requeue) {
                return requeue.until();
            }
        }
        throw new AssertionError("The node never came to rest");
    }

    /** The reason and the message of the Ready condition. */
    String ready() {
        var ready = Condition.find(node.conditions, Condition.READY).orElseThrow();
        return ready.reason() + ": " + ready.message();
    }

    @Override
    public NodeState writeSpec(NodeAction.WriteSpec action) {
        assertThat(action.spec().grant() != null
                        || node.member().node().taintedBy().isEmpty())
                .as("the taint is removed before the grant")
                .isTrue();
        node.spec = action.spec();
        node.hasGpuNode = true;
        return state.with(node.member());
    }

    @Override
    public NodeState writeStatus(NodeAction.WriteStatus action) {
        node.conditions = action.status().conditions();
        node.phase = action.status().phase();
        return state.with(node.member());
    }

    @Override
    public NodeState deleteGpuNode() {
        node.hasGpuNode = false;
        return state.with(node.member());
    }

    @Override
    public NodeState patchNode(NodeAction.PatchNode action) {
        node.apply(action.change());
        patches.add(action.purpose());
        return state.with(node.member());
    }

    @Override
    public NodeState setGpuHealthy(NodeAction.SetGpuHealthy action) {
        node.gpuHealthy = action.condition();
        patches.add("write GpuHealthy");
        return state.with(node.member());
    }

    @Override
    public NodeState removeResource(NodeAction.RemoveResource action) {
        node.resources.remove(action.resource());
        return state.with(node.member());
    }

    @Override
    public NodeState forceDelete(NodeAction.ForceDelete action) {
        patches.add("delete " + action.pod());
        return state.without(action.pod());
    }

    @Override
    public NodeState listPods() {
        return state.withListed(livePods);
    }

    @Override
    public NodeState evict(NodeAction.Evict action) {
        if (action.dryRun().stream().anyMatch(pod -> refusedInDryRun.containsKey(pod.uid()))) {
            return state.withRefusals(Map.copyOf(refusedInDryRun));
        }
        if (action.log() != null) {
            node.apply(action.log());
        }
        action.pods().forEach(pod -> evicted.add(pod.name()));
        return state.with(node.member()).withRefusals(Map.copyOf(refusedLater));
    }

    @Override
    public NodeState requeueAfter(NodeAction.RequeueAfter action) {
        return state;
    }

    @Override
    public NodeState taintDevices(NodeAction.TaintDevices action) {
        assertThat(node.annotations)
                .as("the record comes before the rules")
                .containsEntry(WellKnownKeys.TAINTED_DEVICES, DeviceTaints.CHANGING);
        boolean done =
                !refusesDeviceTaints && (hasDeviceTaints || action.devices().isEmpty());
        taintedDevices = done ? action.devices() : taintedDevices;
        patches.add("taint " + action.devices());
        node.apply(action.outcome(done, now));
        return state.with(node.member());
    }
}
