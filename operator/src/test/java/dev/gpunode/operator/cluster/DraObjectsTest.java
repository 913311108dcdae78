package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.kubernetes.DraKinds;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DraObjectsTest {
    @RegisterExtension
    final MockApi api = MockApi.storing();

    private final DraObjects objects = new DraObjects(api.client, "ns");

    private List<GenericKubernetesResource> classes() {
        return api.client
                .genericKubernetesResources(DraKinds.DEVICE_CLASS)
                .list()
                .getItems();
    }

    private List<GenericKubernetesResource> templates() {
        return api.client
                .genericKubernetesResources(DraKinds.CLAIM_TEMPLATE)
                .inNamespace("ns")
                .list()
                .getItems();
    }

    private GenericKubernetesResource createGpuClass(Map<String, String> labels) {
        var found = DraObjects.object(DraKinds.DEVICE_CLASS, "gpu.nvidia.com", Map.of("selectors", List.of()));
        found.getMetadata().setLabels(labels);
        return api.client
                .genericKubernetesResources(DraKinds.DEVICE_CLASS)
                .resource(found)
                .create();
    }

    @Test
    void theObjectsAreCreatedOnceAndRemovedAgain() throws InterruptedException {
        objects.ensure();
        assertThat(classes())
                .extracting(it -> it.getMetadata().getName(), it -> it.get("spec", "extendedResourceName"))
                .containsExactlyInAnyOrder(tuple("gpu.nvidia.com", "nvidia.com/gpu"), tuple("mig.nvidia.com", null));
        assertThat(templates()).hasSize(1);
        api.requests();
        objects.ensure();
        assertThat(api.requests()).isNotEmpty().allMatch(request -> request.startsWith("GET"));

        objects.deleteOwn();
        assertThat(classes()).isEmpty();
        assertThat(templates()).isEmpty();
    }

    /** The template that an API server without device taints stores. */
    private static String plainTemplate() {
        return """
                {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "gpunode-claim-check"},
                 "spec": {"spec": {"devices": {"requests": [{"firstAvailable": [{"name": "gpu"}]}]}}}}""";
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTemplateWithoutTolerationsIsReplacedOnlyOnceTheClusterKeepsThem(boolean keeps) throws InterruptedException {
        var tolerant = plainTemplate().replace("\"gpu\"", "\"gpu\", \"tolerations\": [{}]");
        var server = MockApi.answering(request -> request.contains("dryRun") && keeps ? tolerant : plainTemplate());
        try {
            new DraObjects(server.client, "ns").ensure();

            assertThat(server.requests())
                    .filteredOn(request -> !request.startsWith("GET") && !request.contains("dryRun"))
                    .map(request -> request.split(" ")[0])
                    .isEqualTo(keeps ? List.of("DELETE", "POST") : List.of());
        } finally {
            server.afterEach(null);
        }
    }

    @Test
    void aDeviceClassOfSomeoneElseIsNeitherChangedNorDeleted() {
        var foreign = createGpuClass(Map.of(WellKnownKeys.MANAGED_BY, "Helm"));
        objects.ensure();
        objects.deleteOwn();

        assertThat(classes()).containsExactly(foreign);
    }

    @Test
    void ourOwnDeviceClassGetsTheExtendedResourceThatWasDropped() {
        createGpuClass(Map.of(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER));
        objects.ensure();

        assertThat(classes())
                .extracting(it -> it.<String>get("spec", "extendedResourceName"))
                .contains("nvidia.com/gpu");
    }
}
