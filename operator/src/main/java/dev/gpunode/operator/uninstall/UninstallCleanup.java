package dev.gpunode.operator.uninstall;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.node.NodeAction;
import dev.gpunode.core.node.Taints;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.node.v1.RuntimeClass;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.util.ArrayList;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** What Helm does not know of, or is told to keep. All of it goes, except what a kept operand needs. */
record UninstallCleanup(KubernetesClient client, String namespace, Consumer<String> say) {
    static boolean hasStoodDown(GpuNode gpuNode) {
        var report = gpuNode.getStatus().report();
        return report != null && report.blockers().stream().anyMatch(blocker -> blocker.reason() == Reason.LEFT);
    }

    void remove() {
        var gpuNodes = client.resources(GpuNode.class).list().getItems();
        var silent = gpuNodes.stream()
                .filter(gpuNode -> !hasStoodDown(gpuNode))
                .map(GpuNode::name)
                .toList();
        if (!silent.isEmpty()) {
            say.accept("No agent was running on " + Messages.some(silent)
                    + ". Operands that are kept there will not start again after a reboot.");
        }
        client.nodes()
                .withLabel(WellKnownKeys.AGENT_LABEL)
                .list()
                .getItems()
                .forEach(node -> clean(node.getMetadata().getName()));
        gpuNodes.forEach(gpuNode -> client.resource(gpuNode).delete());

        var kept = new ArrayList<String>();
        for (var set : client.apps()
                .daemonSets()
                .inNamespace(namespace)
                .withLabel(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .list()
                .getItems()) {
            boolean named = OperandKind.revisionsIn(set.getMetadata().getLabels()).entrySet().stream()
                    .anyMatch(label -> !client.nodes()
                            .withLabel(label.getKey().revisionLabel(), label.getValue())
                            .list()
                            .getItems()
                            .isEmpty());
            if (named) {
                kept.add(set.getMetadata().getName());
            } else {
                client.resource(set).delete();
            }
        }
        if (kept.isEmpty()) {
            var revisions = new RevisionObjects(client, namespace);
            revisions.list().forEach(revisions::delete);
            removeWhatOperandsNeed();
        } else {
            say.accept("Kept in namespace " + namespace + ", with their accounts: DaemonSet " + String.join(", ", kept)
                    + ".");
        }
    }

    private void clean(String name) {
        var resource = client.nodes().withName(name);
        var found = resource.get();
        if (found == null) {
            return;
        }
        var node = NodeView.of(found);
        var change = Taints.remove(node).orElse(null) instanceof NodeAction.PatchNode untaint
                ? untaint.change()
                : NodeChange.NONE;
        try {
            resource.patch(
                    PatchContext.of(PatchType.JSON_MERGE),
                    change.label(WellKnownKeys.AGENT_LABEL, null)
                            .annotate(WellKnownKeys.EVICTIONS, null)
                            .asPatchOn(node));
        } catch (KubernetesClientException e) {
            if (!ApiClients.isConflict(e)) {
                throw e;
            }
            clean(name);
        }
    }

    private void removeWhatOperandsNeed() {
        var reader = "gpunode-node-reader";
        var privileged = "gpunode-privileged";
        client.resources(RuntimeClass.class)
                .withLabel(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .list()
                .getItems()
                .forEach(own -> client.resource(own).delete());
        Stream.of(
                        client.serviceAccounts().inNamespace(namespace).withName("gpunode-operand"),
                        client.serviceAccounts().inNamespace(namespace).withName(reader),
                        client.rbac().clusterRoleBindings().withName(reader),
                        client.rbac().clusterRoles().withName(reader),
                        client.rbac().roleBindings().inNamespace(namespace).withName(privileged),
                        client.rbac().roles().inNamespace(namespace).withName(privileged),
                        client.resourceQuotas().inNamespace(namespace).withName("gpunode-critical-pods"))
                .forEach(Resource::delete);
    }
}
