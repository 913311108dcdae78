package dev.gpunode.operator.cluster;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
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
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.Pages;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.DeletionPropagation;
import io.fabric8.kubernetes.api.model.ListOptionsBuilder;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeStatus;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.OwnerReference;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.node.v1.RuntimeClassBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Clock;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Talks to the API server. When a status gets a new reason, it also records an Event.
 *
 * @param client a client that may skip parts of Nodes and pods
 * @param whole a client that reads complete objects, for DaemonSets and new pods
 */
public record Fabric8ClusterClient(KubernetesClient client, KubernetesClient whole, OperandPods operands, Clock clock)
        implements ClusterClient {
    private static final Logger LOG = LoggerFactory.getLogger(Fabric8ClusterClient.class);

    @Override
    public Optional<NodeView> node(String name) {
        return liveNode(name).map(NodeView::of);
    }

    @Override
    public boolean hasNodeLabelled(String key, String value) {
        var one = new ListOptionsBuilder().withLimit(1L).build();
        return !client.nodes().withLabel(key, value).list(one).getItems().isEmpty();
    }

    @Override
    public Map<String, Quantity> allocatable(String node) {
        var status = liveNode(node).map(Node::getStatus);
        return status.map(NodeStatus::getAllocatable).orElse(Map.of());
    }

    @Override
    public NodeView patch(NodeView node, NodeChange change) {
        var patched = NodeView.of(ApiClients.patchNode(client, node.name(), change.asPatchOn(node)));
        events().onQuarantineChange(node, patched);
        return patched;
    }

    @Override
    public NodeView setGpuHealthy(NodeView node, @Nullable Condition condition) {
        return NodeView.of(NodeStatusPatches.setGpuHealthy(client, node, condition));
    }

    @Override
    public NodeView removeResource(NodeView node, String resource) {
        return NodeView.of(NodeStatusPatches.removeResource(client, node, resource));
    }

    @Override
    public boolean taintDevices(NodeView node, List<String> devices) {
        return new DeviceTaintRules(whole).set(node, devices);
    }

    @Override
    public void ensureDraObjects() {
        new DraObjects(whole, operands.namespace()).ensure();
    }

    @Override
    public @Nullable GpuNode gpuNode(String name) {
        return client.resources(GpuNode.class).withName(name).get();
    }

    @Override
    public Map<String, String> gpuNodeVersions() {
        var versions = new HashMap<String, String>();
        Pages.forEach(client.resources(GpuNode.class), each -> versions.put(each.name(), ApiClients.versionOf(each)));
        return versions;
    }

    @Override
    public GpuNode writeSpec(NodeView node, @Nullable GpuNode existing, GpuNodeSpec spec) {
        var gpuNode = existing == null ? new GpuNode() : existing.with(spec, existing.getStatus());
        gpuNode.setSpec(spec);
        var metadata = gpuNode.getMetadata();
        metadata.setName(node.name());
        metadata.setOwnerReferences(List.of(new OwnerReference("v1", null, null, "Node", node.name(), node.uid())));
        var resource = client.resource(gpuNode);
        return existing == null ? resource.create() : resource.update();
    }

    @Override
    public GpuNode writeStatus(GpuNode gpuNode, GpuNodeStatus status) {
        var written = client.resource(gpuNode.with(gpuNode.getSpec(), status)).updateStatus();
        events().onReasonChange(written, gpuNode.getStatus().conditions(), status.conditions());
        return written;
    }

    @Override
    public void writeStatus(GpuNodePolicy policy, GpuNodePolicyStatus status) {
        client.resource(policy.with(status)).updateStatus();
        events().onProblemChange(policy, policy.getStatus().conditions(), status.conditions());
    }

    @Override
    public void writeFinalizers(GpuNodePolicy policy, List<String> finalizers) {
        var metadata = Map.of("resourceVersion", ApiClients.versionOf(policy), "finalizers", finalizers);
        ApiClients.patchMetadata(client, policy, metadata);
    }

    @Override
    public void edit(KubeVirtPatch edit) {
        var target = edit.target();
        client.genericKubernetesResources(OptionalResource.contextOf(target.form()))
                .inNamespace(target.namespace())
                .withName(target.name())
                .patch(PatchContext.of(PatchType.JSON_MERGE), edit.patch());
        LOG.info("Patched {}: {}", target, edit.patch());
    }

    @Override
    public void delete(GpuNode gpuNode) {
        ApiClients.deleteIfUnchanged(client, gpuNode);
    }

    @Override
    public void delete(StartingPod pod) {
        new PodDeletion(operands.namespace(), pod.name(), pod.uid()).send(client);
    }

    @Override
    public void forceDelete(String node, PodView pod) {
        if (!pod.namespace().equals(operands.namespace())) {
            return;
        }
        new PodDeletion(pod.namespace(), pod.name(), pod.uid()).force(client);
        LOG.info("Node {}: deleted pod {}, which cannot terminate without a DRA driver", node, pod);
    }

    @Override
    public void delete(OperandDaemonSet set) {
        var options = new DeleteOptionsBuilder()
                .withPropagationPolicy(DeletionPropagation.ORPHAN.toString())
                .withNewPreconditions(set.resourceVersion(), null)
                .build();
        client.raw("/apis/apps/v1/namespaces/" + operands.namespace() + "/daemonsets/" + set.name(), "DELETE", options);
        LOG.info("Deleted DaemonSet {}, which no node uses any more", set.name());
    }

    @Override
    public List<PodView> pods(String node) {
        var pods = client.pods().inAnyNamespace().withField("spec.nodeName", node);
        return PodView.of(pods.list().getItems(), new ResourceClaims(client)::useOf);
    }

    @Override
    public Map<String, String> dryRunEvictions(String node, List<PodView> pods) {
        return new Evictions(client, events()).dryRun(node, pods);
    }

    @Override
    public Map<String, String> evict(String node, List<PodView> pods) {
        return new Evictions(client, events()).evict(node, pods);
    }

    /** The pod's name is fixed, because a refusal repeats it, and a changing message would cause writes. */
    @Override
    public void dryRunPod(Operand operand) {
        var template = operands.daemonSet(operand).getSpec().getTemplate();
        template.getMetadata().setNamespace(operands.namespace());
        template.getMetadata().setName(OperandPods.nameOf(operand));
        var pod = new Pod("v1", "Pod", template.getMetadata(), template.getSpec(), null);
        whole.resource(pod).dryRun().create();
    }

    @Override
    public void createPullPod(Pod pod) {
        whole.resource(pod).create();
        var name = pod.getMetadata().getName();
        LOG.info(
                "Node {}: created pod {} to pull the next images", pod.getSpec().getNodeName(), name);
    }

    /** The DaemonSet is read complete, because it may be the only place that still has its variables' values. */
    @Override
    public Optional<OperandDaemonSet> operandSet(String name) {
        var sets = whole.apps().daemonSets().inNamespace(operands.namespace());
        return Optional.ofNullable(sets.withName(name).get()).flatMap(OperandDaemonSet::of);
    }

    /** The DaemonSet has no owner, so that the deletion of another object never removes a driver. */
    @Override
    public void createOperandSet(Operand operand) {
        operand.runtimeClasses().forEach(this::ensureRuntimeClass);
        whole.resource(operands.daemonSet(operand)).create();
        LOG.info("Created DaemonSet {} with image {}", OperandPods.nameOf(operand), operand.image());
    }

    @Override
    public void updateOperandSet(Operand operand) {
        var live = whole.resource(operands.daemonSet(operand)).require();
        whole.resource(operands.withPresentPulls(live, operand)).update();
    }

    @Override
    public boolean copyConfigMap(ConfigMapCopy wanted) {
        return new ConfigMaps(whole, operands.namespace()).copy(wanted);
    }

    @Override
    public void deleteConfigMap(String name) {
        new ConfigMaps(whole, operands.namespace()).delete(name);
    }

    @Override
    public List<Revision> revisions() {
        return revisionObjects().list();
    }

    @Override
    public Revision create(Revision revision) {
        return revisionObjects().create(revision);
    }

    @Override
    public Revision writeOutcome(Revision revision) {
        return revisionObjects().writeOutcome(revision);
    }

    @Override
    public void deleteRevision(Revision revision) {
        revisionObjects().delete(revision);
    }

    private Optional<Node> liveNode(String name) {
        return Optional.ofNullable(client.nodes().withName(name).get());
    }

    private EventRecorder events() {
        return new EventRecorder(client, clock);
    }

    private RevisionObjects revisionObjects() {
        return new RevisionObjects(client, operands.namespace());
    }

    /** An existing RuntimeClass may belong to someone else, as on k3s, so it is never changed. */
    private void ensureRuntimeClass(String name) {
        var metadata =
                new ObjectMetaBuilder().withName(name).addToLabels(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER);
        var wanted = new RuntimeClassBuilder().withMetadata(metadata.build()).withHandler(name);
        var runtimeClass = client.resource(wanted.build());
        if (runtimeClass.get() == null) {
            runtimeClass.create();
        }
    }
}
