package dev.gpunode.lab.sweep;

import dev.gpunode.api.Condition;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.kubevirt.KubeVirtPatch;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.operands.Access;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/** The operator's client for a {@link MemoryCluster}. */
record OperatorClient(MemoryCluster store, Pulls pulls, ApiConnection wire) implements ClusterClient {
    static final OperandPods PODS = new OperandPods("gpunode", new ImageRegistryOverride("", List.of()));

    @Override
    public Optional<NodeView> node(String name) {
        wire.read();
        return Optional.ofNullable(store.nodes.get(name));
    }

    @Override
    public boolean hasNodeLabelled(String key, String value) {
        wire.read();
        return store.nodes.values().stream()
                .anyMatch(node -> value.equals(node.labels().get(key)));
    }

    @Override
    public NodeView patch(NodeView node, NodeChange change) {
        return wire.write(node.name(), () -> TraceText.of(change), () -> store.patch(node, change));
    }

    @Override
    public GpuNode gpuNode(String name) {
        wire.read();
        return store.gpuNodes.get(name);
    }

    @Override
    public Map<String, String> gpuNodeVersions() {
        wire.read();
        var versions = new TreeMap<String, String>();
        store.gpuNodes.forEach(
                (name, gpuNode) -> versions.put(name, gpuNode.getMetadata().getResourceVersion()));
        return versions;
    }

    @Override
    public GpuNode writeSpec(NodeView node, GpuNode existing, GpuNodeSpec spec) {
        return wire.write(node.name(), () -> TraceText.of(spec), () -> store.writeSpec(node, existing, spec));
    }

    @Override
    public GpuNode writeStatus(GpuNode gpuNode, GpuNodeStatus status) {
        return wire.write(
                gpuNode.name(),
                () -> "status " + TraceText.of(status.conditions()),
                () -> store.writeStatus(gpuNode, status));
    }

    @Override
    public void writeStatus(GpuNodePolicy policy, GpuNodePolicyStatus status) {
        wire.send(
                null,
                () -> "policy status " + TraceText.of(status.conditions()),
                () -> store.writeStatus(policy, status));
    }

    @Override
    public void writeFinalizers(GpuNodePolicy policy, List<String> finalizers) {
        wire.send(null, () -> "policy finalizers " + finalizers, () -> store.writeFinalizers(policy, finalizers));
    }

    @Override
    public void edit(KubeVirtPatch edit) {
        throw new UnsupportedOperationException("the sweep's cluster has no KubeVirt");
    }

    @Override
    public void delete(GpuNode gpuNode) {
        wire.send(gpuNode.name(), () -> "delete the GpuNode", () -> store.delete(gpuNode));
    }

    @Override
    public List<PodView> pods(String node) {
        wire.read();
        return store.dra.claims.apply(node, store.podFacts(node));
    }

    @Override
    public Map<String, String> dryRunEvictions(String node, List<PodView> pods) {
        var refusals = new HashMap<String, String>();
        pods.forEach(pod -> evict(node, pod, true).ifPresent(why -> refusals.put(pod.uid(), why)));
        return refusals;
    }

    @Override
    public Map<String, String> evict(String node, List<PodView> pods) {
        for (var pod : pods) {
            var refusal = evict(node, pod, false);
            if (refusal.isPresent()) {
                return Map.of(pod.uid(), refusal.get());
            }
        }
        return Map.of();
    }

    /** A dry run stores nothing, so it counts as a read. */
    private Optional<String> evict(String node, PodView pod, boolean dryRun) {
        try {
            if (dryRun) {
                wire.read();
                return store.evict(node, pod, true);
            }
            return wire.write(node, () -> "evict " + pod, () -> store.evict(node, pod, false));
        } catch (KubernetesClientException e) {
            return Optional.of(ApiClients.describe(e));
        }
    }

    @Override
    public void dryRunPod(Operand operand) {
        wire.read();
        pulls.admit(operand);
    }

    @Override
    public Map<String, Quantity> allocatable(String node) {
        wire.read();
        return Map.of();
    }

    @Override
    public void createPullPod(Pod pod) {
        wire.send(pod.getSpec().getNodeName(), () -> "create a pull pod", () -> pulls.create(pod));
    }

    @Override
    public void delete(StartingPod pod) {
        wire.send(pod.node(), () -> "delete a pull pod", () -> pulls.remove(pod));
    }

    @Override
    public void forceDelete(String node, PodView pod) {
        wire.send(node, () -> "delete " + pod + " by force", () -> store.forceDeletePod(node, pod));
    }

    /** Stands in for the dependent resource. */
    void ensureAgentSet() {
        wire.read();
        if (!store.hasAgentSet()) {
            wire.send(null, () -> "create the agents' DaemonSet", store::createAgentSet);
        }
    }

    @Override
    public Optional<OperandDaemonSet> operandSet(String name) {
        wire.read();
        return Optional.ofNullable(store.operandSets.get(name));
    }

    @Override
    public void createOperandSet(Operand operand) {
        wire.read();
        pulls.admit(operand);
        var set = new OperandDaemonSet(
                OperandPods.nameOf(operand),
                "",
                operand.kind(),
                operand.revision(),
                PODS.pullsOf(operand),
                false,
                false,
                Access.of(operand),
                List.of());
        wire.send(null, () -> "create " + set.name(), () -> store.createOperandSet(set, operand));
    }

    @Override
    public void updateOperandSet(Operand operand) {
        throw new Violation(
                "P2 immutable DaemonSets",
                "the operator edits " + OperandPods.nameOf(operand)
                        + ", though the image registry override has not changed");
    }

    @Override
    public void delete(OperandDaemonSet set) {
        wire.send(null, () -> "delete " + set.name(), () -> store.delete(set));
    }

    @Override
    public boolean copyConfigMap(ConfigMapCopy wanted) {
        wire.read();
        var source = store.configMaps.byName.get(wanted.source().name());
        if (!wanted.equals(
                ConfigMapDigest.copyFor(wanted.source(), source == null ? null : source.digest(), PODS.namespace()))) {
            return false;
        }
        var data = new TreeMap<>(source == null ? Map.of() : source.data());
        data.keySet().retainAll(wanted.keys());
        // A copy that exists has the same contents, so the conflict does not matter.
        var copy = new MemoryConfigMaps.Stored(wanted.copy(), data, true);
        wire.send(null, () -> "create ConfigMap " + copy.name(), () -> store.configMaps.put(copy.name(), copy));
        return true;
    }

    @Override
    public void deleteConfigMap(String name) {
        wire.send(null, () -> "delete ConfigMap " + name, () -> store.configMaps.put(name, null));
    }

    @Override
    public List<Revision> revisions() {
        wire.read();
        return store.revisions.list();
    }

    @Override
    public Revision create(Revision revision) {
        return wire.write(null, () -> "create revision " + revision.name(), () -> store.revisions.create(revision));
    }

    @Override
    public Revision writeOutcome(Revision revision) {
        return wire.write(
                null,
                () -> "revision " + revision.name() + " " + revision.result(),
                () -> store.revisions.writeOutcome(revision));
    }

    @Override
    public void deleteRevision(Revision revision) {
        wire.send(null, () -> "delete revision " + revision.name(), () -> store.revisions.delete(revision));
    }

    @Override
    public NodeView setGpuHealthy(NodeView node, Condition condition) {
        return wire.write(
                node.name(),
                () -> "condition GpuHealthy=" + (condition == null ? "-" : condition.reason()),
                () -> store.setGpuHealthy(node, condition));
    }

    @Override
    public NodeView removeResource(NodeView node, String resource) {
        return wire.write(node.name(), () -> "remove resource " + resource, () -> store.removeResource(node, resource));
    }

    @Override
    public boolean taintDevices(NodeView node, List<String> devices) {
        wire.read();
        if (store.dra.servesDeviceTaints) {
            wire.send(
                    node.name(),
                    () -> "taint the devices " + devices,
                    () -> store.dra.tainted.put(node.uid(), Set.copyOf(devices)));
        }
        return store.dra.servesDeviceTaints || devices.isEmpty();
    }

    @Override
    public void ensureDraObjects() {
        wire.read();
        if (!store.dra.hasDeviceClasses) {
            wire.send(null, () -> "create the DeviceClasses", () -> store.dra.hasDeviceClasses = true);
        }
    }
}
