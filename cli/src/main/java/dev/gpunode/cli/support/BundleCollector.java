package dev.gpunode.cli.support;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.Diagnosis;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.FleetStatus;
import dev.gpunode.cli.fleet.NodeStatus;
import dev.gpunode.core.fleet.ManagedNode;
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
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Fills a bundle. It reads no Secret or ConfigMap, no workload, and no log of NVIDIA's images, whose scripts may print their
 * variables. What it may not read is noted, and the rest is still collected.
 */
public record BundleCollector(PluginClient cluster, ClusterSnapshot fleet, List<ManagedNode> members, int logLines) {
    /** How many nodes get their Node object and their agent's log: first those that are not Ready. */
    private static final int DETAILED = 20;

    private static final String NAME = "app.kubernetes.io/name";

    public SupportBundle collect(Instant now) {
        var bundle = new SupportBundle();
        var detailed = members.stream()
                .sorted(Comparator.comparing(member -> NodeStatus.of(member).ready()))
                .limit(DETAILED)
                .toList();
        attempt(
                bundle,
                "versions.yaml",
                name -> bundle.add(
                        name,
                        new TreeMap<>(Map.of(
                                "collected",
                                now.toString(),
                                "plugin",
                                Program.version(),
                                "kubernetes",
                                cluster.serverVersion()))));
        bundle.addText(
                "status.txt",
                FleetStatus.of(fleet.policies(), members).page(now).render(false));
        fleet.policies().forEach(policy -> bundle.add("policies/" + policy.name() + ".yaml", policy));
        fleet.gpuMembers().forEach(member -> bundle.beware(member.spec()));
        for (var member : members) {
            Optional.ofNullable(member.gpuNode())
                    .ifPresent(gpuNode -> bundle.add("nodes/" + member.name() + "/gpunode.yaml", gpuNode));
        }
        for (var member : detailed) {
            var directory = "nodes/" + member.name() + "/";
            bundle.addText(
                    directory + "why.txt",
                    Diagnosis.of(fleet, member, now).page(now).render(false));
            attempt(bundle, directory + "node.yaml", name -> bundle.add(name, trimmed(cluster.node(member.name()))));
        }
        attempt(
                bundle,
                "events.yaml",
                name -> bundle.add(
                        name,
                        cluster.eventsAbout(Map.of("apiVersion", WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION))));
        attempt(
                bundle,
                "daemonsets.yaml",
                name -> bundle.add(name, cluster.daemonSetsLabelled("app.kubernetes.io/managed-by=gpunode-operator")));
        attempt(
                bundle,
                "pods",
                name -> pods(bundle, detailed.stream().map(ManagedNode::name).toList()));
        return bundle;
    }

    private void pods(SupportBundle bundle, List<String> nodes) {
        var own = cluster.podsLabelled(NAME + " in (gpunode-operator,gpunode-agent)").stream()
                .filter(pod ->
                        "gpunode-operator".equals(pod.getMetadata().getLabels().get(NAME))
                                || nodes.contains(pod.getSpec().getNodeName()))
                .toList();
        var operands = Stream.of(OperandKind.values())
                .flatMap(kind -> cluster.podsLabelled(kind.revisionLabel()).stream())
                .filter(pod -> nodes.contains(pod.getSpec().getNodeName()));
        Stream.concat(own.stream(), operands)
                .forEach(pod -> bundle.add("pods/" + pod.getMetadata().getName() + ".yaml", pod));
        for (var pod : logLines > 0 ? own : List.<Pod>of()) {
            var path = "logs/" + pod.getMetadata().getName();
            attempt(bundle, path + ".log", name -> bundle.addText(name, cluster.log(pod, false, logLines)));
            if (pod.getStatus().getContainerStatuses().stream()
                    .anyMatch(container -> container.getRestartCount() > 0)) {
                attempt(bundle, path + ".previous.log", name -> bundle.addText(name, cluster.log(pod, true, logLines)));
            }
        }
    }

    /** Without its addresses, its provider's id, and the names of the images that it has pulled. */
    private static Node trimmed(Node node) {
        return node.edit()
                .editOrNewSpec()
                .withProviderID(null)
                .endSpec()
                .editOrNewStatus()
                .withAddresses(List.of())
                .withImages(List.of())
                .endStatus()
                .build();
    }

    private void attempt(SupportBundle bundle, String name, Consumer<String> collection) {
        try {
            collection.accept(name);
        } catch (KubernetesClientException e) {
            bundle.lacks(name, ApiClients.describe(e));
        }
    }
}
