package dev.gpunode.lab.simulator.kubelet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class DeviceManagerTest {
    private final MemoryHost host = new MemoryHost(Preset.HOST_DRIVER.hardware(), () -> {});
    private final List<Allocatable> gpus = host.allocatables();
    private final DeviceManager manager = new DeviceManager(host);

    @Test
    void countsDevicesUnderTheNameThatTheirPluginChooses() {
        manager.advertise("plugin", gpus, device -> "example.com/gpu");
        assertThat(manager.resources()).isEqualTo(Map.of("example.com/gpu", 2L));

        manager.advertise("plugin", List.of(), Allocatable::resource);
        assertThat(manager.resources()).isEmpty();
    }

    @Test
    void aPodKeepsItsDevicesAndAnotherWaitsUntilTheyAreReleased() {
        manager.advertise("plugin", gpus, Allocatable::resource);

        assertThat(manager.allocate("a", "main", Allocatable.GPU, 2)).contains(gpus);
        assertThat(manager.allocate("a", "main", Allocatable.GPU, 2)).contains(gpus);
        assertThat(manager.allocate("b", "main", Allocatable.GPU, 1)).isEmpty();
        manager.release("a");
        assertThat(manager.allocate("b", "main", Allocatable.GPU, 1)).contains(gpus.subList(0, 1));
    }

    @Test
    void savesEachAllocationInTheCheckpoint() {
        manager.allocate("a", "main", Allocatable.GPU, 2);

        assertThat(host.read(DeviceManager.CHECKPOINT).orElseThrow()).isEqualToIgnoringWhitespace("""
                {"Data": {"PodDeviceEntries": [
                  {"PodUID": "a", "ContainerName": "main", "ResourceName": "nvidia.com/gpu", "DeviceIDs": {"-1": ["%s", "%s"]}}
                ]}}""".formatted(
                        gpus.get(0).id(), gpus.get(1).id()));
    }
}
