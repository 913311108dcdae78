package dev.gpunode.operator.cluster;

import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.PreflightClient;
import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Pods go through the whole client, as the other may drop parts of one. */
record Fabric8PreflightClient(KubernetesClient client, KubernetesClient whole, OperandPods operands)
        implements PreflightClient {
    private static final Logger LOG = LoggerFactory.getLogger(Fabric8PreflightClient.class);

    /** The name is fixed, because a refusal repeats it. */
    @Override
    public void dryRunPod(Operand operand) {
        var template = operands.daemonSet(operand).getSpec().getTemplate();
        var pod = new PodBuilder()
                .withNewMetadataLike(template.getMetadata())
                .withNamespace(operands.namespace())
                .withName(OperandPods.nameOf(operand))
                .endMetadata()
                .withSpec(template.getSpec())
                .build();
        whole.resource(pod).dryRun().create();
    }

    @Override
    public Map<String, Quantity> allocatable(String node) {
        return Optional.ofNullable(client.nodes().withName(node).get())
                .map(Node::getStatus)
                .map(NodeStatus::getAllocatable)
                .orElse(Map.of());
    }

    @Override
    public void createPullPod(Pod pod) {
        whole.resource(pod).create();
        LOG.info(
                "Node {}: pod {} pulls its next images",
                pod.getSpec().getNodeName(),
                pod.getMetadata().getName());
    }

    @Override
    public void delete(StartingPod pod) {
        client.raw(
                "/api/v1/namespaces/" + operands.namespace() + "/pods/" + pod.name(),
                "DELETE",
                new DeleteOptionsBuilder().withNewPreconditions(null, pod.uid()).build());
    }
}
