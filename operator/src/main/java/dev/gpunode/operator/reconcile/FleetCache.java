package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.core.rollout.RolloutGate;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The one copy of what the watches deliver. It wakes the passes that a change concerns. Putting null removes an object. */
public final class FleetCache implements ClusterCache {
    private final Wakeups wake;
    private final Map<String, NodeView> nodes = new ConcurrentHashMap<>();
    private final Map<String, GpuNode> gpuNodes = new ConcurrentHashMap<>();
    private final Map<String, GpuNodePolicy> policies = new ConcurrentHashMap<>();
    private final Map<String, PlacedPod> pods = new ConcurrentHashMap<>();
    private final Map<String, List<PlacedPod>> podsByNode = new ConcurrentHashMap<>();
    private final Map<String, OperandDaemonSet> operandSets = new ConcurrentHashMap<>();
    private final StartingPods startingPods = new StartingPods();
    private final NodeGroups rolls = new NodeGroups();
    private volatile boolean currentAgentSet;
    private volatile @Nullable KubeVirt kubeVirt;
    private final Map<String, String> kubeVirtTroubles = new ConcurrentHashMap<>();

    /** The work queues of {@link Passes}. */
    public interface Wakeups {
        void node(String name);

        void policy(String name);

        void operandSet(String name);
    }

    /** An agent's pod, or one that may use a GPU. */
    public record PlacedPod(String node, PodView facts, boolean readyAgent) {}

    public FleetCache(Wakeups wake) {
        this.wake = wake;
    }

    /** Any node's change may move it from one policy to another, so it wakes them all. A heartbeat wakes nothing. */
    public synchronized void putNode(String name, @Nullable NodeView node) {
        var before = put(nodes, name, node);
        if (before == null || node == null || node.differsFrom(before)) {
            wakeFor(name);
        }
    }

    public synchronized void putGpuNode(String name, @Nullable GpuNode gpuNode) {
        put(gpuNodes, name, gpuNode);
        wakeFor(name);
    }

    public synchronized void putPolicy(String name, @Nullable GpuNodePolicy policy) {
        var before = put(policies, name, policy);
        if (before == null || policy == null || !whatNodesRead(policy).equals(whatNodesRead(before))) {
            fleet().forEach(member -> rolls.put(member.name(), member));
            nodes.keySet().forEach(wake::node);
            policies.keySet().forEach(wake::policy);
        } else {
            wake.policy(name);
        }
    }

    public synchronized void putPod(String key, @Nullable PlacedPod pod) {
        var before = put(pods, key, pod);
        if (Objects.equals(before, pod)) {
            return;
        }
        for (var node : Stream.of(before, pod)
                .filter(Objects::nonNull)
                .map(PlacedPod::node)
                .distinct()
                .toList()) {
            var placed = Stream.concat(placed(node).filter(other -> !other.equals(before)), Stream.ofNullable(pod))
                    .filter(other -> other.node().equals(node))
                    .sorted(Comparator.comparing(other -> other.facts().toString()))
                    .toList();
            put(podsByNode, node, placed.isEmpty() ? null : placed);
            wake.node(node);
            // The pods of a node that asks for a grant decide its place in line.
            Optional.ofNullable(gpuNodes.get(node))
                    .filter(gpuNode -> gpuNode.getStatus().report() != null
                            && gpuNode.getStatus().report().request() != null)
                    .map(gpuNode -> gpuNode.getSpec().policy())
                    .filter(policies::containsKey)
                    .ifPresent(wake::policy);
        }
    }

    /** Any one node that needs a DaemonSet is enough to have it made again. */
    public synchronized void putOperandSet(String name, @Nullable OperandDaemonSet set) {
        var before = put(operandSets, name, set);
        if (set != null && !set.equals(before)) {
            wake.operandSet(name);
        }
        if (before != null && (set == null || !set.pulls().equals(before.pulls()) || set.access() == null)) {
            fleet().stream()
                    .filter(before::isNamedBy)
                    .limit(1)
                    .map(ManagedNode::name)
                    .forEach(wake::node);
        }
    }

    public synchronized void putStartingPod(String key, @Nullable StartingPod pod) {
        startingPods.put(key, pod).ifPresent(changed -> {
            wake.node(changed.node());
            if (changed.pullsOnly()) {
                policies.keySet().forEach(wake::policy);
            }
        });
    }

    @Override
    public StartingPods startingPods() {
        return startingPods;
    }

    public synchronized void putAgentSet(boolean current) {
        currentAgentSet = current;
        if (!current) {
            nodes.values().stream()
                    .filter(node -> node.labels().containsKey(WellKnownKeys.AGENT_LABEL))
                    .limit(1)
                    .map(NodeView::name)
                    .forEach(wake::node);
        }
    }

    /** KubeVirt writes its own status often, and that wakes no node. */
    public synchronized void putKubeVirt(@Nullable KubeVirt resource) {
        var before = kubeVirt;
        kubeVirt = resource;
        if (before == null || resource == null || !before.isAlikeForNodes(resource)) {
            nodes.keySet().forEach(wake::node);
        }
        policies.keySet().forEach(wake::policy);
    }

    @Override
    public Optional<KubeVirt> kubeVirt() {
        return Optional.ofNullable(kubeVirt).map(found -> found.with(Map.copyOf(kubeVirtTroubles)));
    }

    @Override
    public void putKubeVirtTrouble(String policy, @Nullable String trouble) {
        if (!Objects.equals(put(kubeVirtTroubles, policy, trouble), trouble)) {
            nodes.keySet().forEach(wake::node);
        }
    }

    @Override
    public Optional<NodeView> node(String name) {
        return Optional.ofNullable(nodes.get(name));
    }

    @Override
    public Collection<NodeView> nodes() {
        return Collections.unmodifiableCollection(nodes.values());
    }

    @Override
    public @Nullable GpuNode gpuNode(String name) {
        return gpuNodes.get(name);
    }

    @Override
    public List<GpuNodePolicy> policies() {
        return List.copyOf(policies.values());
    }

    @Override
    public List<PodView> pods(String node) {
        return placed(node).map(PlacedPod::facts).toList();
    }

    @Override
    public boolean isAgentReady(String node) {
        return placed(node).anyMatch(PlacedPod::readyAgent);
    }

    @Override
    public boolean hasCurrentAgentSet() {
        return currentAgentSet;
    }

    @Override
    public Optional<OperandDaemonSet> operandSet(String name) {
        return Optional.ofNullable(operandSets.get(name));
    }

    @Override
    public synchronized FleetSummary roll(Set<String> listed) {
        return rolls.roll(listed, name -> node(name).map(this::member));
    }

    private Stream<PlacedPod> placed(String node) {
        return podsByNode.getOrDefault(node, List.of()).stream();
    }

    private void wakeFor(String node) {
        rolls.put(node, node(node).map(this::member).orElse(null));
        wake.node(node);
        policies.keySet().forEach(wake::policy);
    }

    private static <V> @Nullable V put(Map<String, V> map, String key, @Nullable V value) {
        return value == null ? map.remove(key) : map.put(key, value);
    }

    /** A summary changes with every node's progress, and must not wake the whole fleet each time. */
    private static List<Object> whatNodesRead(GpuNodePolicy policy) {
        var status = policy.getStatus();
        var standing = List.of(
                RolloutMemory.lastGoodOf(policy),
                policy.leaving(),
                policy.isMarkedForDeletion(),
                policy.unknowns().inSpec());
        boolean halted = RolloutGate.asPublished(policy).isHalted();
        return policy.getSpec().target().deviceIds().isEmpty()
                ? List.of(policy.getSpec(), halted, standing)
                : List.of(
                        policy.getSpec(),
                        halted,
                        standing,
                        String.valueOf(status.revision()),
                        status.unmatchedDeviceIds(),
                        status.conditions().stream().anyMatch(c -> Reason.of(c.reason()) == Reason.NO_GPU_MATCHED));
    }
}
