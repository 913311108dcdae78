package dev.gpunode.operator.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.kubevirt.KubeVirtPatch;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.operator.reconcile.PreflightClient;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.DeletionPropagation;
import io.fabric8.kubernetes.api.model.ListOptionsBuilder;
import io.fabric8.kubernetes.api.model.OwnerReferenceBuilder;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.api.model.node.v1.RuntimeClassBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.Resource;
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

/** The API server. A new reason in a status may also be recorded as an Event. */
public final class Fabric8ClusterClient implements ClusterClient {
    /** How many objects a list asks for at a time, which bounds the memory that it needs. */
    public static final long PAGE = 200;

    private static final Logger LOG = LoggerFactory.getLogger(Fabric8ClusterClient.class);

    private final KubernetesClient client;
    private final KubernetesClient whole;
    private final AgentDaemonSet agents;
    private final OperandPods operands;
    private final EventRecorder events;

    /** @param whole for DaemonSets, as the other client may drop parts of a pod */
    public Fabric8ClusterClient(
            KubernetesClient client, KubernetesClient whole, AgentDaemonSet agents, OperandPods operands, Clock clock) {
        this.client = client;
        this.whole = whole;
        this.agents = agents;
        this.operands = operands;
        this.events = new EventRecorder(client, clock);
    }

    @Override
    public Optional<NodeView> node(String name) {
        return Optional.ofNullable(client.nodes().withName(name).get()).map(NodeView::of);
    }

    @Override
    public @Nullable GpuNode gpuNode(String name) {
        return client.resources(GpuNode.class).withName(name).get();
    }

    @Override
    public Map<String, String> gpuNodeVersions() {
        var versions = new HashMap<String, String>();
        var options = new ListOptionsBuilder().withLimit(PAGE).build();
        do {
            var page = client.resources(GpuNode.class).list(options);
            page.getItems()
                    .forEach(gpuNode ->
                            versions.put(gpuNode.name(), gpuNode.getMetadata().getResourceVersion()));
            options.setContinue(
                    page.getMetadata() == null ? null : page.getMetadata().getContinue());
        } while (options.getContinue() != null && !options.getContinue().isEmpty());
        return versions;
    }

    @Override
    public List<PodView> pods(String node) {
        return PodView.of(
                client.pods()
                        .inAnyNamespace()
                        .withField("spec.nodeName", node)
                        .list()
                        .getItems(),
                new ResourceClaims(client)::useOf);
    }

    @Override
    public NodeView patch(NodeView node, NodeChange change) {
        return NodeView.of(ApiClients.patchNode(client, node.name(), change.asPatchOn(node)));
    }

    @Override
    public GpuNode writeSpec(NodeView node, @Nullable GpuNode existing, GpuNodeSpec spec) {
        var gpuNode = existing == null ? new GpuNode() : existing.with(spec, existing.getStatus());
        gpuNode.setSpec(spec);
        gpuNode.getMetadata().setName(node.name());
        gpuNode.getMetadata()
                .setOwnerReferences(List.of(new OwnerReferenceBuilder()
                        .withApiVersion("v1")
                        .withKind("Node")
                        .withName(node.name())
                        .withUid(node.uid())
                        .build()));
        return existing == null
                ? client.resource(gpuNode).create()
                : client.resource(gpuNode).update();
    }

    @Override
    public GpuNode writeStatus(GpuNode gpuNode, GpuNodeStatus status) {
        var written = client.resource(gpuNode.with(gpuNode.getSpec(), status)).updateStatus();
        events.onReasonChange(written, gpuNode.getStatus().conditions(), status.conditions());
        return written;
    }

    @Override
    public void writeStatus(GpuNodePolicy policy, GpuNodePolicyStatus status) {
        client.resource(policy.with(status)).updateStatus();
        events.onTroubleChange(policy, policy.getStatus().conditions(), status.conditions());
    }

    @Override
    public void writeFinalizers(GpuNodePolicy policy, List<String> finalizers) {
        var patch = Map.of(
                "metadata",
                Map.of("resourceVersion", policy.getMetadata().getResourceVersion(), "finalizers", finalizers));
        client.resources(GpuNodePolicy.class)
                .withName(policy.name())
                .patch(
                        PatchContext.of(PatchType.JSON_MERGE),
                        client.getKubernetesSerialization().asJson(patch));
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
        client.resource(gpuNode)
                .lockResourceVersion(gpuNode.getMetadata().getResourceVersion())
                .delete();
    }

    @Override
    public boolean hasNodeLabelled(String key, String value) {
        return !client.nodes()
                .withLabel(key, value)
                .list(new ListOptionsBuilder().withLimit(1L).build())
                .getItems()
                .isEmpty();
    }

    @Override
    public Map<String, String> dryRunEvictions(String node, List<PodView> pods) {
        return new Evictions(client, events).dryRun(node, pods);
    }

    @Override
    public Map<String, String> evict(String node, List<PodView> pods) {
        return new Evictions(client, events).evict(node, pods);
    }

    @Override
    public PreflightClient trials() {
        return new Fabric8PreflightClient(client, whole, operands);
    }

    @Override
    public void ensureAgentSet() {
        agents.ensure();
    }

    @Override
    public Optional<OperandDaemonSet> operandSet(String name) {
        return Optional.ofNullable(daemonSet(name).get()).flatMap(OperandDaemonSet::of);
    }

    /** It has no owner, so that nothing else's deletion takes a driver along. */
    @Override
    public void createOperandSet(Operand operand) {
        OperandPods.runtimeClassesOf(operand).forEach(this::ensureRuntimeClass);
        whole.resource(operands.daemonSet(operand)).create();
        LOG.info("Created DaemonSet {} with image {}", OperandPods.nameOf(operand), operand.image());
    }

    @Override
    public void updateOperandSet(Operand operand) {
        var live = whole.resource(operands.daemonSet(operand)).require();
        whole.resource(operands.withPresentPulls(live, operand)).update();
    }

    @Override
    public void delete(OperandDaemonSet set) {
        var options = new DeleteOptionsBuilder()
                .withPropagationPolicy(DeletionPropagation.ORPHAN.toString())
                .withNewPreconditions(set.resourceVersion(), null)
                .build();
        client.raw("/apis/apps/v1/namespaces/" + operands.namespace() + "/daemonsets/" + set.name(), "DELETE", options);
        LOG.info("Deleted DaemonSet {}, which nothing names any more", set.name());
    }

    /** Read whole, because it may be the only place that still has the values of its variables. */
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

    private RevisionObjects revisionObjects() {
        return new RevisionObjects(client, operands.namespace());
    }

    private Resource<DaemonSet> daemonSet(String name) {
        return whole.apps().daemonSets().inNamespace(operands.namespace()).withName(name);
    }

    /** One that exists is someone's, as on k3s, and is left as it is. */
    private void ensureRuntimeClass(String name) {
        var runtimeClass = new RuntimeClassBuilder()
                .withNewMetadata()
                .withName(name)
                .addToLabels(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .endMetadata()
                .withHandler(name)
                .build();
        if (client.resource(runtimeClass).get() == null) {
            client.resource(runtimeClass).create();
        }
    }
}
