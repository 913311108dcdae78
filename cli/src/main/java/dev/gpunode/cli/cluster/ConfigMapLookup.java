package dev.gpunode.cli.cluster;

import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.ConfigMapReference;
import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.policy.ConfigMapDigest;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.net.HttpURLConnection;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Finds the copies that the operator would make of a policy's ConfigMaps, because they are part of its revision.
 *
 * @param stored the policies in the cluster
 */
public record ConfigMapLookup(KubernetesClient client, List<GpuNodePolicy> stored) {
    public List<ConfigMapCopy> copiesFor(GpuNodePolicy policy) {
        var references = ConfigMapReferences.in(policy.getSpec().target().software());
        return references.stream().map(this::copyFor).toList();
    }

    /** A user who may not read ConfigMaps can still plan with those that a stored policy already uses. */
    private ConfigMapCopy copyFor(ConfigMapReference reference) {
        try {
            var namespace = operatorNamespace();
            var found = client.configMaps()
                    .inNamespace(namespace)
                    .withName(reference.name())
                    .get();
            return ConfigMapDigest.copyFor(reference, found == null ? null : ConfigMapDigest.of(found), namespace);
        } catch (KubernetesClientException e) {
            var known = stored.stream().flatMap(policy -> policy.getStatus().configMaps().stream());
            return known.filter(copy -> e.getCode() == HttpURLConnection.HTTP_FORBIDDEN
                            && copy.source().equals(reference))
                    .findFirst()
                    .orElseThrow(() -> e);
        }
    }

    private String operatorNamespace() {
        var named = stored.stream()
                .flatMap(policy -> Stream.ofNullable(policy.getStatus().memory()));
        return named.findFirst()
                .map(RolloutMemory::namespace)
                .or(this::namespaceOfLease)
                .orElseThrow(
                        () -> new BadInputException(
                                "the policy names a ConfigMap, but no gpunode operator has run in this cluster, so its namespace is unknown; install gpunode first"));
    }

    private Optional<String> namespaceOfLease() {
        var leases = client.leases()
                .inAnyNamespace()
                .withField("metadata.name", "gpunode-operator")
                .list();
        return leases.getItems().stream()
                .findFirst()
                .map(lease -> lease.getMetadata().getNamespace());
    }
}
