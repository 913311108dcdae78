package dev.gpunode.operator.uninstall;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.discovery.DiscoveryPod;
import dev.gpunode.core.node.OwnLabels;
import dev.gpunode.core.node.Taints;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.operator.cluster.DeviceTaintRules;
import dev.gpunode.operator.cluster.DraObjects;
import dev.gpunode.operator.cluster.NodeStatusPatches;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.Pages;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.api.model.node.v1.RuntimeClass;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.Resource;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Deletes the objects that Helm does not know or is told to keep, except for those that a kept operand needs. */
record UninstallCleanup(KubernetesClient client, String namespace, Consumer<String> out) {
    private static final Map<String, String> OURS = Map.of(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER);

    static boolean hasAgentStopped(GpuNode gpuNode) {
        var report = gpuNode.getStatus().report();
        return report != null && report.hasBlocker(Reason.LEFT);
    }

    void run() {
        var gpuNodes = client.resources(GpuNode.class).list().getItems();
        var running = gpuNodes.stream().filter(gpuNode -> !hasAgentStopped(gpuNode));
        var silent = running.map(GpuNode::name).toList();
        if (!silent.isEmpty()) {
            out.accept("No agent was running on " + Messages.some(silent)
                    + ". Operands that are kept there will not start again after a reboot.");
        }
        var discoveryPods = client.pods().inNamespace(namespace).withLabel(DiscoveryPod.NAME_LABEL, DiscoveryPod.NAME);
        discoveryPods.list().getItems().forEach(pod -> client.resource(pod).delete());
        Pages.forEach(client.nodes(), this::cleanNode);
        gpuNodes.forEach(gpuNode -> client.resource(gpuNode).delete());

        var kept = new ArrayList<String>();
        boolean keepsDra = false;
        var daemonSets = client.apps().daemonSets().inNamespace(namespace);
        for (var set : daemonSets.withLabels(OURS).list().getItems()) {
            if (isSelectedByNode(set)) {
                kept.add(set.getMetadata().getName());
                keepsDra |= set.getMetadata().getLabels().containsKey(OperandKind.DRA_DRIVER.revisionLabel());
            } else {
                client.resource(set).delete();
            }
        }
        if (!keepsDra) {
            deleteWhatDraNeeds();
        }
        if (kept.isEmpty()) {
            deleteWhatOperandsNeed();
        } else {
            out.accept("Kept in namespace %s, with their service accounts: DaemonSet %s."
                    .formatted(namespace, String.join(", ", kept)));
        }
    }

    private boolean isSelectedByNode(DaemonSet set) {
        return OperandKind.revisionsIn(set.getMetadata().getLabels()).entrySet().stream()
                .map(label -> client.nodes().withLabel(label.getKey().revisionLabel(), label.getValue()))
                .anyMatch(nodes -> !nodes.list().getItems().isEmpty());
    }

    /** Removes gpunode's taints, condition, labels and annotations, and tries again if the Node changes meanwhile. */
    private void cleanNode(Node found) {
        var node = NodeView.of(found);
        if (!node.labels().containsKey(WellKnownKeys.AGENT_LABEL)
                && Stream.of(WellKnownKeys.LABELS, WellKnownKeys.DISCOVERY, WellKnownKeys.TAINTED_DEVICES)
                        .noneMatch(node.annotations()::containsKey)) {
            return;
        }
        var withoutRules = deleteTaintRules(node)
                ? Taints.removeAll(node).annotate(WellKnownKeys.TAINTED_DEVICES, null)
                : Taints.removeAll(node);
        var change = OwnLabels.removeFrom(node, withoutRules)
                .annotate(WellKnownKeys.REBOOT, null)
                .annotate(WellKnownKeys.CLEAR_FAULTS, null)
                .label(WellKnownKeys.AGENT_LABEL, null)
                .annotate(WellKnownKeys.EVICTIONS, null)
                .annotate(WellKnownKeys.DISCOVERY, null);

        Runnable clean = () -> {
            var current =
                    node.gpuHealthy() == null ? node : NodeView.of(NodeStatusPatches.setGpuHealthy(client, node, null));
            ApiClients.patchNode(client, node.name(), change.asPatchOn(current));
        };
        if (!ApiClients.writeUnlessStale(clean)) {
            Optional.ofNullable(client.nodes().withName(node.name()).get()).ifPresent(this::cleanNode);
        }
    }

    /** Returns false if the node may still have rules. Their record must then stay, for a later installation. */
    private boolean deleteTaintRules(NodeView node) {
        if (!node.annotations().containsKey(WellKnownKeys.TAINTED_DEVICES)
                || new DeviceTaintRules(client).set(node, List.of())) {
            return true;
        }
        out.accept(
                "The API server refused to delete the DeviceTaintRules of node %s. Run: kubectl delete devicetaintrules -l %s"
                        .formatted(node.name(), DeviceTaintRules.selectorFor(node)));
        return false;
    }

    private void deleteWhatDraNeeds() {
        new DraObjects(client, namespace).deleteOwn();

        var dra = "gpunode-dra-driver";
        var admission = client.admissionRegistration().v1();
        Stream.of(
                        client.serviceAccounts().inNamespace(namespace).withName(dra),
                        client.rbac().clusterRoleBindings().withName(dra),
                        client.rbac().clusterRoles().withName(dra),
                        admission.validatingAdmissionPolicyBindings().withName(dra),
                        admission.validatingAdmissionPolicies().withName(dra))
                .forEach(Resource::delete);
    }

    private void deleteWhatOperandsNeed() {
        var revisions = new RevisionObjects(client, namespace);
        revisions.list().forEach(revisions::delete);
        var copies = client.configMaps().inNamespace(namespace).withLabel(ConfigMapDigest.COPY_LABEL);
        copies.list().getItems().forEach(copy -> client.resource(copy).delete());
        var runtimeClasses = client.resources(RuntimeClass.class).withLabels(OURS);
        runtimeClasses.list().getItems().forEach(own -> client.resource(own).delete());

        var reader = "gpunode-node-reader";
        var privileged = "gpunode-privileged";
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
