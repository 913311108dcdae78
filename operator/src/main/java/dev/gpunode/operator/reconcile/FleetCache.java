package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.policy.RememberedRollout;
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
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds what the informers deliver, in the form that decisions read. Putting null removes an object.
 *
 * <p>The SDK reconciles the object that changed, or the Node that a pod or GpuNode belongs to. This class triggers the
 * other nodes and policies that a change concerns.
 */
public final class FleetCache implements ClusterCache {
    private final Triggers triggers;
    private final Map<String, NodeView> nodes = new ConcurrentHashMap<>();
    private final Map<String, GpuNode> gpuNodes = new ConcurrentHashMap<>();
    private final Map<String, GpuNodePolicy> policies = new ConcurrentHashMap<>();
    private final Map<String, PlacedPod> pods = new ConcurrentHashMap<>();
    private final Map<String, List<PlacedPod>> podsByNode = new ConcurrentHashMap<>();
    private final Map<String, OperandDaemonSet> operandSets = new ConcurrentHashMap<>();
    private final Map<String, ConfigMapDigest> configMaps = new ConcurrentHashMap<>();
    private final Map<String, String> kubeVirtProblems = new ConcurrentHashMap<>();
    private final StartingPods startingPods = new StartingPods();
    private final NodeGroups groups = new NodeGroups();
    private final UnhealthyNodes unhealthy = new UnhealthyNodes();
    private volatile @Nullable KubeVirt kubeVirt;

    /** Queues a reconcile of the named object. */
    public interface Triggers {
        void node(String name);

        void policy(String name);
    }

    /** An agent's pod, or a pod that may use a GPU. */
    public record PlacedPod(String node, PodView facts, boolean readyAgent) {}

    public FleetCache(Triggers triggers) {
        this.triggers = triggers;
    }

    public synchronized void putNode(String name, @Nullable NodeView node) {
        var before = put(nodes, name, node);
        if (before == null || node == null || node.differsFrom(before)) {
            onNodeChange(name);
        }
    }

    public synchronized void putGpuNode(String name, @Nullable GpuNode gpuNode) {
        put(gpuNodes, name, gpuNode);
        onNodeChange(name);
    }

    /**
     * Returns whether the change triggered all nodes and policies. The status changes with every node's progress, and
     * that must not trigger the whole fleet each time.
     */
    public synchronized boolean putPolicy(String name, @Nullable GpuNodePolicy policy) {
        var before = put(policies, name, policy);
        if (before != null && policy != null && isSameForNodes(before, policy)) {
            return false;
        }
        fleet().forEach(node -> index(node.name(), node));
        triggerAllNodes();
        triggerAllPolicies();
        return true;
    }

    public synchronized void putPod(String key, @Nullable PlacedPod pod) {
        var before = put(pods, key, pod);
        if (Objects.equals(before, pod)) {
            return;
        }
        var touched = Stream.of(before, pod).filter(Objects::nonNull).map(PlacedPod::node);
        for (var node : touched.distinct().toList()) {
            var kept = placed(node).filter(other -> !other.equals(before));
            var placed = Stream.concat(kept, Stream.ofNullable(pod))
                    .filter(other -> other.node().equals(node))
                    .sorted(Comparator.comparing(other -> other.facts().toString()))
                    .toList();
            put(podsByNode, node, placed.isEmpty() ? null : placed);
            // The pods of a node that requests a grant decide its place in the queue.
            Optional.ofNullable(gpuNodes.get(node))
                    .filter(gpuNode -> gpuNode.getStatus().report() != null
                            && gpuNode.getStatus().report().request() != null)
                    .map(gpuNode -> gpuNode.getSpec().policy())
                    .filter(policies::containsKey)
                    .ifPresent(triggers::policy);
        }
    }

    /** One node that needs the DaemonSet is enough to create or repair it. */
    public synchronized void putOperandSet(String name, @Nullable OperandDaemonSet set) {
        var before = put(operandSets, name, set);
        if (before != null && (set == null || !set.pulls().equals(before.pulls()) || set.access() == null)) {
            fleet().stream().filter(before::isUsedBy).findFirst().ifPresent(node -> triggers.node(node.name()));
        }
    }

    public synchronized void putStartingPod(String key, @Nullable StartingPod pod) {
        startingPods.put(key, pod).ifPresent(changed -> {
            triggers.node(changed.node());
            if (changed.pullsOnly()) {
                triggerAllPolicies();
            }
        });
    }

    public synchronized void putConfigMap(String name, @Nullable ConfigMapDigest digest) {
        if (!Objects.equals(put(configMaps, name, digest), digest)) {
            triggerAllPolicies();
        }
    }

    /** KubeVirt updates its status often, and that triggers no node. */
    public synchronized void putKubeVirt(@Nullable KubeVirt resource) {
        var before = kubeVirt;
        kubeVirt = resource;
        if (before == null || resource == null || !before.isAlikeForNodes(resource)) {
            triggerAllNodes();
        }
        triggerAllPolicies();
    }

    @Override
    public void putKubeVirtProblem(String policy, @Nullable String problem) {
        if (!Objects.equals(put(kubeVirtProblems, policy, problem), problem)) {
            triggerAllNodes();
        }
    }

    @Override
    public Optional<KubeVirt> kubeVirt() {
        return Optional.ofNullable(kubeVirt).map(found -> found.with(Map.copyOf(kubeVirtProblems)));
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
    public Optional<GpuNodePolicy> policy(String name) {
        return Optional.ofNullable(policies.get(name));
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
    public Optional<OperandDaemonSet> operandSet(String name) {
        return Optional.ofNullable(operandSets.get(name));
    }

    @Override
    public StartingPods startingPods() {
        return startingPods;
    }

    @Override
    public Optional<ConfigMapDigest> configMap(String name) {
        return Optional.ofNullable(configMaps.get(name));
    }

    @Override
    public List<String> configMapCopies() {
        var copies = configMaps.values().stream().filter(ConfigMapDigest::isCopy);
        return copies.map(ConfigMapDigest::name).toList();
    }

    @Override
    public synchronized FleetSummary summary(Set<String> ungrouped) {
        return groups.summary(ungrouped, this::managedNode);
    }

    @Override
    public HealthBreaker breakerOf(ManagedNode node) {
        return node.policy()
                .filter(any -> node.hasFaults())
                .map(this::breakerOf)
                .orElse(HealthBreaker.CLOSED);
    }

    private synchronized HealthBreaker breakerOf(GpuNodePolicy policy) {
        return unhealthy.breakerOf(policy);
    }

    private Stream<PlacedPod> placed(String node) {
        return podsByNode.getOrDefault(node, List.of()).stream();
    }

    /** The change may move the node from one policy to another, so it triggers all policies. */
    private void onNodeChange(String name) {
        index(name, managedNode(name).orElse(null));
        triggerAllPolicies();
    }

    private void index(String name, @Nullable ManagedNode node) {
        groups.put(name, node);
        unhealthy.put(name, node, policies).forEach(triggers::node);
    }

    private void triggerAllNodes() {
        nodes.keySet().forEach(triggers::node);
    }

    private void triggerAllPolicies() {
        policies.keySet().forEach(triggers::policy);
    }

    private static <V> @Nullable V put(Map<String, V> map, String key, @Nullable V value) {
        return value == null ? map.remove(key) : map.put(key, value);
    }

    /** Compares everything that the reconcile of a node reads from a policy. */
    private static boolean isSameForNodes(GpuNodePolicy a, GpuNodePolicy b) {
        Predicate<Function<GpuNodePolicy, ?>> same = part -> Objects.equals(part.apply(a), part.apply(b));
        return same.test(GpuNodePolicy::getSpec)
                && same.test(policy -> policy.getStatus().configMaps())
                && same.test(GpuNodePolicy::leaving)
                && same.test(GpuNodePolicy::isMarkedForDeletion)
                && same.test(RememberedRollout::lastGoodOf)
                && same.test(policy -> policy.unknowns().inSpec())
                && same.test(policy -> RolloutGate.asPublished(policy).isHalted())
                && (a.getSpec().target().deviceIds().isEmpty()
                        || (same.test(policy -> policy.getStatus().revision())
                                && same.test(policy -> policy.getStatus().unmatchedDeviceIds())
                                && same.test(FleetCache::matchesNoGpu)));
    }

    private static boolean matchesNoGpu(GpuNodePolicy policy) {
        return policy.getStatus().conditions().stream().anyMatch(c -> Reason.of(c.reason()) == Reason.NO_GPU_MATCHED);
    }
}
