package dev.gpunode.core.plan.partition;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.Allocation;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;

class VgpuStepsTest {
    private static Vgpus.Instance vgpu(String name, int group) {
        return new Vgpus.Instance(name, "893", group, Set.of("/dev/vfio/" + group));
    }

    @Test
    void ofTooManyTheFreeOneGoesFirstThenTheAllocatedAndLastTheOpenOne() {
        var instances = List.of(vgpu("of-a-pod-that-is-gone", 1), vgpu("allocated", 2), vgpu("open", 3));
        var vgpus = new Vgpus(
                8,
                8,
                null,
                GpuInfo.Kind.MDEV,
                List.of(new VgpuType("NVIDIA L40-8Q", "893", 6, null)),
                true,
                Map.of(),
                instances,
                null);
        var qemu = new HostProcess(7, "qemu", null, "running", Set.of("/dev/vfio/3"));
        var allocations = Map.of(
                "gone",
                Set.of(new Allocation("nvidia.com/NVIDIA_L40-8Q", "of-a-pod-that-is-gone")),
                "starting",
                Set.of(new Allocation("nvidia.com/NVIDIA_L40-8Q", "allocated")),
                "running",
                Set.of(new Allocation("nvidia.com/NVIDIA_L40-8Q", "open")));
        var usage = new DeviceUsage(List.of(qemu), 0, Map.of(), Map.of(), allocations)
                .among(List.of("starting", "running"));
        IntFunction<List<Vgpus.Instance>> surplus = kept ->
                new VgpuSteps(PciAddress.parse("41:00.0"), vgpus, Map.of("L40-8Q", kept), usage).surplus(type -> false);

        assertThat(surplus.apply(2)).containsExactly(instances.get(0));
        assertThat(surplus.apply(1)).containsExactlyInAnyOrder(instances.get(0), instances.get(1));
    }
}
