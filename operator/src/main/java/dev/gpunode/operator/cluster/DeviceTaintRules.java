package dev.gpunode.operator.cluster;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.DraKinds;
import io.fabric8.kubernetes.api.model.OwnerReference;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** Writes the DeviceTaintRules that quarantine single GPUs. Each call looks up whether the cluster serves them, and in which version. */
public record DeviceTaintRules(KubernetesClient client) {
    /** The name of a node may be too long for the value of a label. */
    private static final String NODE_UID = "gpunode.dev/node-uid";

    /** Leaves the node with one rule for each device and no other. Returns false if the cluster cannot have these rules, or refuses a request. */
    public boolean set(NodeView node, List<String> devices) {
        try {
            var kind = servedKind();
            kind.ifPresent(served -> write(served, node, devices));
            return kind.isPresent() || devices.isEmpty();
        } catch (KubernetesClientException e) {
            if (!Set.of(400, 403, 422).contains(e.getCode())) {
                throw e;
            }
            LoggerFactory.getLogger(DeviceTaintRules.class)
                    .warn(
                            "The API server refuses to change the DeviceTaintRules of node {}. Check gpunode's ClusterRole and the admission policies: {}",
                            node.name(),
                            ApiClients.describe(e));
            return false;
        }
    }

    /** Returns the label selector that finds the node's rules. */
    public static String selectorFor(NodeView node) {
        return NODE_UID + "=" + node.uid();
    }

    /** The Node owns its rules, so that they go with it. */
    private void write(ResourceDefinitionContext kind, NodeView node, List<String> devices) {
        var rules = client.genericKubernetesResources(kind);
        var existing = rules.withLabel(NODE_UID, node.uid()).list().getItems().stream()
                .map(rule -> rule.getMetadata().getName())
                .collect(Collectors.toSet());
        for (var device : devices) {
            var name = "gpunode-" + CanonicalJson.hash(List.of(node.uid(), device), 8);
            if (!existing.remove(name)) {
                var rule = DraObjects.object(
                        kind,
                        name,
                        Map.of(
                                "deviceSelector",
                                        Map.of("driver", DraPool.DRIVER, "pool", node.name(), "device", device),
                                "taint", Map.of("key", WellKnownKeys.UNHEALTHY_TAINT, "effect", "NoSchedule")));
                rule.getMetadata().getLabels().put(NODE_UID, node.uid());
                rule.getMetadata()
                        .setOwnerReferences(
                                List.of(new OwnerReference("v1", null, null, "Node", node.name(), node.uid())));
                rules.resource(rule).create();
            }
        }
        existing.forEach(name -> rules.withName(name).delete());
    }

    private Optional<ResourceDefinitionContext> servedKind() {
        var versions =
                Stream.ofNullable(client.getApiGroup(DraKinds.GROUP)).flatMap(group -> group.getVersions().stream());
        return versions.filter(version -> Stream.ofNullable(client.getApiResources(version.getGroupVersion()))
                        .flatMap(list -> list.getResources().stream())
                        .anyMatch(resource -> resource.getName().equals("devicetaintrules")))
                .findFirst()
                .map(version -> DraKinds.deviceTaintRule(version.getVersion()));
    }
}
