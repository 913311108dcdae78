package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.host.TestHost;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class DraPoolTest {
    private static final String GPU = """
      {name: gpu-0, attributes: {type: {string: gpu}, uuid: {string: GPU-0}, driverVersion: {version: 580.82.7},
        resource.kubernetes.io/pciBusID: {string: "0000:41:00.0"}}}""";

    private static JsonNode slice(String driver, String pool, int generation, int count, String devices) {
        var yaml = new KubernetesSerialization();
        var text = "spec: {driver: %s, pool: {name: %s, generation: %d, resourceSliceCount: %d}, devices: [%s]}"
                .formatted(driver, pool, generation, count, devices);
        return yaml.convertValue(yaml.unmarshal(text, Map.class), JsonNode.class);
    }

    private static JsonNode slice(int generation, int count, String devices) {
        return slice(DraPool.DRIVER, "n", generation, count, devices);
    }

    private static DraPool.Published pool(JsonNode... slices) {
        return (DraPool.Published) DraPool.of("n", List.of(slices));
    }

    @Test
    void theSlicesOfOtherDriversAndPoolsCountForNothing() {
        assertThat(pool(slice("nic.example.com", "n", 1, 1, GPU), slice(DraPool.DRIVER, "m", 1, 1, GPU)))
                .isEqualTo(new DraPool.Published(false, List.of()));
    }

    @Test
    void onlyTheNewestGenerationCountsAndOnlyWhenAllItsSlicesAreThere() {
        var old = slice(1, 1, "{name: old}");
        var first = slice(2, 2, "{name: b}");
        assertThat(pool(old, first).complete()).isFalse();

        var whole = pool(first, old, slice(2, 2, "{name: a}"));
        assertThat(whole.complete()).isTrue();
        assertThat(whole.devices()).extracting(DraPool.Device::name).containsExactly("a", "b");
    }

    @Test
    void aDeviceIsMatchedByItsAttributesAndNeverByItsName() {
        var gpus = new TestHost()
                .gpu("41:00.0", "10de:2330", "nvidia")
                .gpu("81:00.0", "10de:2330", "nvidia")
                .build()
                .gpus();
        var mig =
                "{name: gpu-0-mig-1g10gb-19-0, attributes: {gpu.nvidia.com/type: {string: mig}, uuid: {string: MIG-a}, gpu.nvidia.com/parentUUID: {string: GPU-1}}}";
        var damaged = "{name: gpu-1, attributes: {uuid: 7, resource.kubernetes.io/pciBusID: {string: nowhere}}}";

        assertThat(pool(slice(1, 1, String.join(",", GPU, mig, damaged))).devices())
                .extracting(
                        DraPool.Device::mig,
                        DraPool.Device::driverVersion,
                        device -> device.isOn(gpus.get(0)),
                        device -> device.isOn(gpus.get(1)))
                .containsExactly(
                        tuple(false, "580.82.7", true, false),
                        tuple(true, "", false, true),
                        tuple(false, "", false, false));
    }
}
