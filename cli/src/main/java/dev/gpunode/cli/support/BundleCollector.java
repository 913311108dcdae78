package dev.gpunode.cli.support;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.Diagnosis;
import dev.gpunode.cli.fleet.FleetHealth;
import dev.gpunode.cli.fleet.FleetStatus;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.node.NodeReasons;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Fills a support bundle. It reads no Secret, ConfigMap or workload. It also reads no log of NVIDIA's images, because their
 * scripts may print environment variables. If a request fails, it records that and collects the rest.
 */
public record BundleCollector(PluginClient client, SupportBundle bundle, int logLines) {
    /** How many nodes get their Node object and their agent's log. Nodes that are not Ready come first. */
    private static final int MAX_DETAILED_NODES = 20;

    private static final String NAME_LABEL = "app.kubernetes.io/name";

    public SupportBundle collect(ClusterSnapshot cluster, List<ManagedNode> nodes, Instant now) {
        addObject(
                "versions.yaml",
                () -> new TreeMap<>(
                        Map.of("collected", now, "plugin", Program.version(), "kubernetes", client.serverVersion())));
        bundle.addText(
                "status.txt", FleetStatus.of(cluster.policies(), nodes, now).render(now, false));
        bundle.addText("health.txt", FleetHealth.of(nodes).render(now, false));
        cluster.policies().forEach(policy -> bundle.add("policies/" + policy.name() + ".yaml", policy));
        cluster.gpuNodes().forEach(node -> bundle.redactSecretsOf(node.spec()));
        for (var node : nodes) {
            if (node.gpuNode() != null) {
                bundle.add("nodes/" + node.name() + "/gpunode.yaml", node.gpuNode());
            }
        }
        var unreadyFirst = nodes.stream().sorted(Comparator.comparing(NodeReasons::isReady));
        var detailed = unreadyFirst.limit(MAX_DETAILED_NODES).toList();
        for (var node : detailed) {
            var directory = "nodes/" + node.name();
            var diagnosis = Diagnosis.of(cluster, node, List.of(), now);
            bundle.addText(directory + "/why.txt", diagnosis.render(now, false));
            addObject(directory + "/node.yaml", () -> withoutPrivateFields(client.node(node.name())));
        }
        addObject("events.yaml", () -> client.eventsAbout(Map.of("apiVersion", PolicyFile.API_VERSION)));
        addObject("node-events.yaml", () -> client.ownNodeEvents(Map.of()));
        addObject("daemonsets.yaml", () -> client.daemonSetsLabeled("app.kubernetes.io/managed-by=gpunode-operator"));
        var draNodes = detailed.stream()
                .filter(node -> node.targets().stream().anyMatch(ResolvedTarget::usesDra))
                .map(ManagedNode::name)
                .toList();
        if (!draNodes.isEmpty()) {
            addObject(
                    "resourceslices.yaml",
                    () -> client.gpuSlices().stream()
                            .filter(slice ->
                                    draNodes.contains(slice.at("/spec/nodeName").asText()))
                            .toList());
        }
        attempt("pods", () -> addPods(detailed.stream().map(ManagedNode::name).toList()));
        return bundle;
    }

    private void addPods(List<String> nodes) {
        for (var pod : client.podsLabeled(NAME_LABEL + " in (gpunode-operator,gpunode-agent)")) {
            boolean isOperator =
                    "gpunode-operator".equals(pod.getMetadata().getLabels().get(NAME_LABEL));
            if (isOperator || nodes.contains(pod.getSpec().getNodeName())) {
                addPod(pod);
                addLogs(pod);
            }
        }
        Stream.of(OperandKind.values())
                .flatMap(kind -> client.podsLabeled(kind.revisionLabel()).stream())
                .filter(pod -> nodes.contains(pod.getSpec().getNodeName()))
                .forEach(this::addPod);
    }

    private void addPod(Pod pod) {
        bundle.add("pods/" + pod.getMetadata().getName() + ".yaml", pod);
    }

    private void addLogs(Pod pod) {
        if (logLines == 0) {
            return;
        }
        var path = "logs/" + pod.getMetadata().getName();
        attempt(path + ".log", () -> bundle.addText(path + ".log", client.log(pod, false, logLines)));
        if (pod.getStatus().getContainerStatuses().stream().anyMatch(container -> container.getRestartCount() > 0)) {
            var previous = path + ".previous.log";
            attempt(previous, () -> bundle.addText(previous, client.log(pod, true, logLines)));
        }
    }

    /** Removes the node's addresses, its provider id, and the names of the images that it has pulled. */
    private static JsonNode withoutPrivateFields(Node node) {
        var tree = Serializer.tree(node);
        tree.withObject("/spec").remove("providerID");
        tree.withObject("/status").remove(List.of("addresses", "images"));
        return tree;
    }

    private void addObject(String name, Supplier<Object> request) {
        attempt(name, () -> bundle.add(name, request.get()));
    }

    private void attempt(String name, Runnable collection) {
        try {
            collection.run();
        } catch (KubernetesClientException e) {
            bundle.addMissing(name, ApiClients.describe(e));
        }
    }
}
