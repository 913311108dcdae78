package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Versions.current;
import static dev.gpunode.lab.sweep.Versions.existing;
import static dev.gpunode.lab.sweep.Versions.require;

import dev.gpunode.api.Condition;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.OwnerReference;
import io.fabric8.kubernetes.api.model.StatusBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Clock;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/** The API server's store and its verdicts. {@link ClusterContractIT} holds them to the real one's. Nothing stored is changed in place. */
final class MemoryCluster {
    static final KubernetesClientException GONE = refusal(404, "not found");
    static final KubernetesClientException CONFLICT = refusal(409, "the object has been modified");

    /** Hears of each change as it is stored. An object that is absent is null. */
    interface Listener {
        default void node(String name, NodeView before, NodeView after) {}

        default void gpuNode(String name, GpuNode before, GpuNode after) {}

        default void policy(String name, GpuNodePolicy after) {}

        default void pod(String node, PlacedPod before, PlacedPod after) {}

        default void operandSet(String name, OperandDaemonSet after) {}

        default void agentSet() {}

        default void configMap(String name, MemoryConfigMaps.Stored after) {}
    }

    final Map<String, NodeView> nodes = new TreeMap<>();
    final Map<String, GpuNode> gpuNodes = new TreeMap<>();
    final Map<String, GpuNodePolicy> policies = new TreeMap<>();
    final Map<String, OperandDaemonSet> operandSets = new TreeMap<>();
    final MemoryRevisions revisions = new MemoryRevisions();
    final MemoryDra dra = new MemoryDra();
    /** What each DaemonSet runs. */
    final Map<String, Operand> operands = new TreeMap<>();
    /** The names of the pods whose disruption budget allows no eviction. */
    final Set<String> guarded = new HashSet<>();

    private final Map<String, Map<String, PlacedPod>> pods = new HashMap<>();
    private final List<Listener> listeners = new ArrayList<>();
    /** The first update of a GpuNode stores its defaulted status, and so makes a version even if it changes nothing. */
    private final Set<String> justCreated = new HashSet<>();

    final MemoryConfigMaps configMaps =
            new MemoryConfigMaps((name, after) -> listeners.forEach(listener -> listener.configMap(name, after)));

    private final Clock clock;
    private final Versions versions;
    private boolean agentSet;

    MemoryCluster(Clock clock) {
        this.clock = clock;
        versions = new Versions(clock);
    }

    static KubernetesClientException refusal(int code, String message) {
        return new KubernetesClientException(
                new StatusBuilder().withCode(code).withMessage(message).build());
    }

    void listen(Listener listener) {
        listeners.add(listener);
    }

    void createNode(String name, Map<String, String> labels, String bootId, String runtime) {
        putNode(name, NodeDraft.registered(name, versions.nextVersion(), labels, bootId, runtime));
    }

    void deleteNode(String name) {
        putNode(name, null);
    }

    /** A merge patch, conditional on the version that is given. */
    NodeView patch(NodeView read, NodeChange change) {
        return update(read, node -> {
            node.labels = merged(node.labels, change.labels());
            node.annotations = merged(node.annotations, change.annotations());
            node.taints = change.taints() == null ? node.taints : List.copyOf(change.taints());
        });
    }

    /** A strategic merge patch of the status, conditional on the version that is given. Null removes the condition. */
    NodeView setGpuHealthy(NodeView read, Condition condition) {
        // A condition of a Node has no generation.
        var stored = condition == null
                ? null
                : new Condition(
                        condition.type(),
                        condition.status(),
                        condition.reason(),
                        condition.message(),
                        0,
                        condition.lastTransitionTime());
        return update(read, node -> node.gpuHealthy = stored);
    }

    NodeView removeResource(NodeView read, String resource) {
        var capacity = new HashMap<>(read.gpuCapacity());
        capacity.remove(resource);
        return update(read, node -> node.capacity = capacity);
    }

    void setNodeStatus(
            String name, String bootId, boolean ready, Map<String, Long> allocatable, Map<String, Long> capacity) {
        var stored = nodes.get(name);
        if (stored != null
                && !(stored.bootId().equals(bootId)
                        && stored.ready() == ready
                        && stored.gpuResources().equals(allocatable)
                        && stored.gpuCapacity().equals(capacity))) {
            update(stored, node -> {
                node.bootId = bootId;
                node.ready = ready;
                node.allocatable = allocatable;
                node.capacity = capacity;
            });
        }
    }

    /** Moves the Node's version, and nothing that a decision reads. */
    void heartbeat(String name) {
        var node = nodes.get(name);
        if (node != null) {
            putNode(name, NodeDraft.next(node, versions.nextVersion(), same -> {}));
        }
    }

    GpuNode writeSpec(NodeView owner, GpuNode read, GpuNodeSpec spec) {
        var owners = List.of(new OwnerReference("v1", null, null, "Node", owner.name(), owner.uid()));
        if (read == null) {
            if (gpuNodes.containsKey(owner.name())) {
                throw CONFLICT;
            }
            var created = putGpuNode(versions.newMetadata(owner.name()), owners, spec, GpuNodeStatus.UNSEEN, 0);
            justCreated.add(owner.name());
            return created;
        }
        var stored = current(gpuNodes, read);
        boolean same = stored.getSpec().equals(spec);
        return same
                        && !justCreated.contains(read.name())
                        && stored.getMetadata().getOwnerReferences().equals(owners)
                ? stored
                : putGpuNode(stored.getMetadata(), owners, spec, stored.getStatus(), same ? 0 : 1);
    }

    GpuNode writeStatus(GpuNode read, GpuNodeStatus status) {
        var stored = current(gpuNodes, read);
        return stored.getStatus().equals(status) && !justCreated.contains(read.name())
                ? stored
                : putGpuNode(
                        stored.getMetadata(), stored.getMetadata().getOwnerReferences(), stored.getSpec(), status, 0);
    }

    void delete(GpuNode read) {
        if (gpuNodes.containsKey(read.name())) {
            var stored = current(gpuNodes, read);
            gpuNodes.remove(read.name());
            listeners.forEach(listener -> listener.gpuNode(read.name(), stored, null));
        }
    }

    void apply(String name, GpuNodePolicySpec spec) {
        var stored = policies.get(name);
        if (stored == null) {
            putPolicy(versions.next(versions.newMetadata(name), 0), spec, GpuNodePolicyStatus.UNSEEN);
        } else if (!stored.getSpec().equals(spec)) {
            putPolicy(versions.next(stored.getMetadata(), 1), spec, stored.getStatus());
        }
    }

    void writeStatus(GpuNodePolicy read, GpuNodePolicyStatus status) {
        var stored = current(policies, read);
        if (!stored.getStatus().equals(status)) {
            putPolicy(versions.next(stored.getMetadata(), 0), stored.getSpec(), status);
        }
    }

    void writeFinalizers(GpuNodePolicy read, List<String> finalizers) {
        var stored = current(policies, read);
        if (finalizers.isEmpty() && stored.isMarkedForDeletion()) {
            removePolicy(stored.name());
        } else if (!stored.getFinalizers().equals(finalizers)) {
            var metadata = versions.next(stored.getMetadata(), 0);
            metadata.setFinalizers(finalizers);
            putPolicy(metadata, stored.getSpec(), stored.getStatus());
        }
    }

    /** Null removes the annotation. */
    void annotatePolicy(String name, String key, String value) {
        var stored = existing(policies.get(name));
        var metadata = versions.next(stored.getMetadata(), 0);
        metadata.setAnnotations(merged(metadata.getAnnotations(), Map.of(key, Optional.ofNullable(value))));
        putPolicy(metadata, stored.getSpec(), stored.getStatus());
    }

    void deletePolicy(String name) {
        var stored = existing(policies.get(name));
        if (stored.getFinalizers().isEmpty()) {
            removePolicy(name);
        } else if (!stored.isMarkedForDeletion()) {
            var metadata = versions.next(stored.getMetadata(), 1);
            metadata.setDeletionTimestamp(
                    clock.instant().truncatedTo(ChronoUnit.SECONDS).toString());
            putPolicy(metadata, stored.getSpec(), stored.getStatus());
        }
    }

    private void removePolicy(String name) {
        policies.remove(name);
        listeners.forEach(listener -> listener.policy(name, null));
    }

    /** Takes over the other's GpuNodes and policies, and goes on from its version. */
    void adopt(MemoryCluster other) {
        revisions.adopt(other.revisions);
        dra.hasDeviceClasses = other.dra.hasDeviceClasses;
        versions.goOnFrom(other.versions);
        gpuNodes.putAll(other.gpuNodes);
        policies.putAll(other.policies);
        gpuNodes.forEach((name, gpuNode) -> listeners.forEach(listener -> listener.gpuNode(name, null, gpuNode)));
        policies.forEach((name, policy) -> listeners.forEach(listener -> listener.policy(name, policy)));
    }

    /** By name. */
    Map<String, PlacedPod> pods(String node) {
        return pods.computeIfAbsent(node, name -> new TreeMap<>());
    }

    List<PodView> podFacts(String node) {
        var facts = new ArrayList<PodView>();
        pods(node).values().forEach(pod -> facts.add(pod.facts()));
        return facts;
    }

    void putPod(String node, PodView facts, boolean readyAgent) {
        var pod = new PlacedPod(node, facts, readyAgent && !facts.terminating());
        var before = pods(node).put(facts.name(), pod);
        if (!pod.equals(before)) {
            listeners.forEach(listener -> listener.pod(node, before, pod));
        }
    }

    void removePod(String node, String name) {
        var before = pods(node).remove(name);
        if (before != null) {
            listeners.forEach(listener -> listener.pod(node, before, null));
        }
    }

    /** Marks the pod as terminating. Its kubelet removes it. */
    void deletePod(String node, PodView pod) {
        putPod(node, Pods.terminating(pod), false);
    }

    /** Removes the pod at once, unless another pod has its name by now. */
    void forceDeletePod(String node, PodView pod) {
        var stored = pods(node).get(pod.name());
        if (stored != null && !stored.facts().uid().equals(pod.uid())) {
            throw CONFLICT;
        }
        removePod(node, pod.name());
    }

    /** Returns why it was refused. A pod that is gone, or whose name another has now, is no refusal. */
    Optional<String> evict(String node, PodView pod, boolean dryRun) {
        var stored = pods(node).get(pod.name());
        if (stored == null || stored.facts().terminating()) {
            return Optional.empty();
        }
        if (guarded.contains(pod.name())) {
            return Optional.of("The disruption budget needs 1 healthy pods and has 1 currently");
        }
        if (!dryRun && stored.facts().uid().equals(pod.uid())) {
            deletePod(node, stored.facts());
        }
        return Optional.empty();
    }

    boolean hasAgentSet() {
        return agentSet;
    }

    void createAgentSet() {
        agentSet = true;
        listeners.forEach(Listener::agentSet);
    }

    void createOperandSet(OperandDaemonSet set, Operand operand) {
        if (operandSets.containsKey(set.name())) {
            throw CONFLICT;
        }
        operands.put(set.name(), operand);
        putOperandSet(set, false);
    }

    /** What its controller reports. */
    void setEmpty(OperandDaemonSet set, boolean empty) {
        if (set.empty() != empty) {
            putOperandSet(set, empty);
        }
    }

    void delete(OperandDaemonSet read) {
        require(existing(operandSets.get(read.name())).resourceVersion(), read.resourceVersion());
        operandSets.remove(read.name());
        listeners.forEach(listener -> listener.operandSet(read.name(), null));
    }

    private void putOperandSet(OperandDaemonSet set, boolean empty) {
        var stored = new OperandDaemonSet(
                set.name(),
                versions.nextVersion(),
                set.kind(),
                set.revision(),
                set.pulls(),
                empty,
                false,
                set.access(),
                List.of());
        operandSets.put(set.name(), stored);
        listeners.forEach(listener -> listener.operandSet(set.name(), stored));
    }

    /** A write that changes nothing makes no new version. */
    private NodeView update(NodeView read, Consumer<NodeDraft> edit) {
        var before = existing(nodes.get(read.name()));
        require(before.resourceVersion(), read.resourceVersion());
        var after = NodeDraft.next(before, versions.nextVersion(), edit);
        if (!after.differsFrom(before)) {
            return before;
        }
        putNode(after.name(), after);
        return after;
    }

    void putNode(String name, NodeView node) {
        var before = node == null ? nodes.remove(name) : nodes.put(name, node);
        listeners.forEach(listener -> listener.node(name, before, node));
    }

    private GpuNode putGpuNode(
            ObjectMeta metadata, List<OwnerReference> owners, GpuNodeSpec spec, GpuNodeStatus status, int generations) {
        var gpuNode = new GpuNode();
        gpuNode.setMetadata(versions.next(metadata, generations));
        gpuNode.getMetadata().setOwnerReferences(owners);
        gpuNode.setSpec(spec);
        gpuNode.setStatus(status);
        justCreated.remove(gpuNode.name());
        var before = gpuNodes.put(gpuNode.name(), gpuNode);
        listeners.forEach(listener -> listener.gpuNode(gpuNode.name(), before, gpuNode));
        return gpuNode;
    }

    private void putPolicy(ObjectMeta metadata, GpuNodePolicySpec spec, GpuNodePolicyStatus status) {
        var policy = new GpuNodePolicy();
        policy.setMetadata(metadata);
        policy.setSpec(spec);
        policy.setStatus(status);
        policies.put(policy.name(), policy);
        listeners.forEach(listener -> listener.policy(policy.name(), policy));
    }

    private static Map<String, String> merged(Map<String, String> old, Map<String, Optional<String>> edits) {
        if (edits.isEmpty()) {
            return old;
        }
        var merged = new TreeMap<>(old);
        edits.forEach((key, value) -> merged.compute(key, (same, before) -> value.orElse(null)));
        return merged;
    }
}
