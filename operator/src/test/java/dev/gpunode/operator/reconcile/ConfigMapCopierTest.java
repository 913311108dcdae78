package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.operator.MockApi;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ConfigMapCopierTest {
    @RegisterExtension
    final MockApi api = MockApi.storing();

    private final FleetCache cache = Caches.silent();

    private final List<GpuNodePolicySpec> revisions = new ArrayList<>();
    private final ConfigMapCopier copier = new ConfigMapCopier(cache, api.cluster(), "gpunode", () -> revisions);

    private GpuNodePolicy policy =
            TestNode.policy("p", "workload: Container, driver: {certificates: {configMap: files, keys: [ca]}}");

    private void write(String certificate) {
        var configMap = new ConfigMapBuilder()
                .withNewMetadata()
                .withNamespace("gpunode")
                .withName("files")
                .endMetadata()
                .withData(Map.of("ca", certificate, "other", "x"));
        api.client.resource(configMap.build()).createOr(existing -> existing.update());
    }

    private List<ConfigMap> stored() {
        return api.client.configMaps().inNamespace("gpunode").list().getItems();
    }

    private void watch() {
        stored().forEach(it -> cache.putConfigMap(it.getMetadata().getName(), ConfigMapDigest.of(it)));
    }

    private ConfigMapCopy reconcile() {
        watch();
        policy = policy.with(policy.getStatus().with(null, copier.copy(policy)));
        cache.putPolicy("p", policy);
        watch();
        copier.deleteUnused();
        return policy.getStatus().configMaps().get(0);
    }

    @Test
    void aCopyIsImmutableAndStaysWhileARevisionNamesIt() {
        write("first");
        var first = reconcile().copy();
        revisions.add(policy.resolvedSpec());
        write("second");
        var second = reconcile().copy();

        var copy =
                api.client.configMaps().inNamespace("gpunode").withName(first).require();
        assertThat(copy.getData()).isEqualTo(Map.of("ca", "first"));
        assertThat(copy.getImmutable()).isTrue();

        revisions.clear();
        reconcile();
        assertThat(stored()).map(it -> it.getMetadata().getName()).containsExactlyInAnyOrder("files", second);
    }

    @Test
    void aStaleCacheNeverPutsNewContentsUnderAnOldName() {
        write("first");
        watch();
        write("second");

        assertThat(copier.copy(policy)).isEmpty();
        assertThat(stored()).hasSize(1);
    }

    @Test
    void aDeletedConfigMapLeavesTheRevisionAsItIs() {
        write("first");
        reconcile();
        var revision = policy.revision();
        api.client.configMaps().inNamespace("gpunode").withName("files").delete();
        cache.putConfigMap("files", null);

        assertThat(reconcile().problem()).contains("gpunode/files does not exist");
        assertThat(policy.revision()).isEqualTo(revision);
        assertThat(ConfigMapDigest.problemOf(policy).orElseThrow().message())
                .endsWith("The nodes keep its earlier contents.");
    }

    @Test
    void aDeletedCopyIsMadeAgain() {
        write("first");
        var name = reconcile().copy();
        api.client.configMaps().inNamespace("gpunode").withName(name).delete();
        cache.putConfigMap(name, null);

        reconcile();

        assertThat(stored()).map(it -> it.getMetadata().getName()).contains(name);
    }
}
