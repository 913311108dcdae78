package dev.gpunode.operator.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;

/** Creates the immutable copies of ConfigMaps. They have no owner, because nodes may still run a revision of a deleted policy. */
record ConfigMaps(KubernetesClient client, String namespace) {
    /** Returns false, and creates nothing, if the ConfigMap no longer has the contents that the copy is named for. */
    boolean copy(ConfigMapCopy wanted) {
        var source = client.configMaps()
                .inNamespace(namespace)
                .withName(wanted.source().name())
                .get();
        if (!wanted.equals(ConfigMapDigest.copyFor(
                wanted.source(), source == null ? null : ConfigMapDigest.of(source), namespace))) {
            return false;
        }
        var contents = source == null ? new ConfigMap() : source;
        contents.getData().keySet().retainAll(wanted.keys());
        contents.getBinaryData().keySet().retainAll(wanted.keys());
        var copy = new ConfigMapBuilder()
                .withNewMetadata()
                .withNamespace(namespace)
                .withName(wanted.copy())
                .addToLabels(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .addToLabels(ConfigMapDigest.COPY_LABEL, "true")
                .endMetadata()
                .withImmutable()
                .withData(contents.getData())
                .withBinaryData(contents.getBinaryData());
        ApiClients.writeUnlessStale(() -> client.resource(copy.build()).create());
        return true;
    }

    void delete(String name) {
        client.configMaps().inNamespace(namespace).withName(name).delete();
    }
}
