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
