package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.host.Allocation;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AllocationsTest {
    private static final String CHECKPOINT = "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint";

    @TempDir
    Path root;

    @Test
    void theDevicesOfEveryNumaNodeAreReadUnlessTheyCannotBeGpus() {
        new HostTree(root).file(CHECKPOINT, """
                {"Data": {"PodDeviceEntries": [
                  {"PodUID": "a", "ResourceName": "nvidia.com/gpu", "DeviceIDs": {"0": ["GPU-0"], "1": ["GPU-1"]}},
                  {"PodUID": "a", "ResourceName": "rdma/hca", "DeviceIDs": {"-1": ["28"]}}]}}""");
        var gpus = Set.of(new Allocation("nvidia.com/gpu", "GPU-0"), new Allocation("nvidia.com/gpu", "GPU-1"));
        assertThat(Allocations.read(new MountedFiles(root))).isEqualTo(Map.of("a", gpus));
    }

    @Test
    void aDamagedCheckpointListsNoPod() {
        new HostTree(root).file(CHECKPOINT, "{\"Data\":");
        assertThat(Allocations.read(new MountedFiles(root))).isEmpty();
    }
}
