package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.GpuFeatures;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GfdLabelsTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "gpu.product=NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED",
                "gpu.count=8",
                "gpu.sharing-strategy=time-slicing",
                "gpu.compute.major=8",
                "gpu.engines.copy=1",
                "gpu.slices.gi=1",
                "gpu.clique=7b968a6d-c8aa-45e1-9e07-e1e51be99c31.1",
                "cuda.driver-version.full=580.82.07",
                "cuda.driver.rev=",
                "cuda.runtime.major=13",
                "mig.capable=true",
                "mig.strategy=mixed",
                "mps.capable=false",
                "mig-1g.10gb.me.count=1",
                "mig-1g.24gb-me.engines.ofa=0",
                "vgpu.host-driver-branch=r580_00"
            })
    void theLabelsOfGfdAreRead(String line) {
        var parts = line.split("=", -1);

        assertThat(GfdLabels.parse("nvidia.com/" + line + "\r\n"))
                .isEqualTo(Map.of("nvidia.com/" + parts[0], parts[1]));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "nvidia.com/gfd.timestamp=1767225600",
                "nvidia.com/gpu.deploy.driver=false",
                "nvidia.com/gpu.present=false",
                "nvidia.com/mig.config=all-1g.10gb",
                "nvidia.com/gpu.workload.config=vm-vgpu",
                "node-role.kubernetes.io/control-plane=",
                "gpunode.dev/agent=false",
                "example.com/nvidia.com/gpu.count=1",
                "nvidia.com/gpu.product=NVIDIA L40S",
                "nvidia.com/gpu.product=L40S-",
                "nvidia.com/gpu.product",
                "nvidia.com/gpu.count=1=2",
                "# nvidia.com/gpu.count=1",
                ""
            })
    void anyOtherLineIsIgnored(String line) {
        assertThat(GfdLabels.parse(line + "\nnvidia.com/gpu.memory=46068")).containsOnlyKeys("nvidia.com/gpu.memory");
    }

    @Test
    void keysValuesAndTheirNumberAreLimited() {
        var many = IntStream.range(0, 1000)
                .mapToObj(i -> "nvidia.com/mig-" + i + "g.count=1")
                .collect(Collectors.joining("\n"));

        assertThat(GfdLabels.parse(many + "\nnvidia.com/gpu.count=1"))
                .hasSize(GpuFeatures.MAX_LABELS)
                .containsKey("nvidia.com/gpu.count");
        assertThat(GfdLabels.parse("nvidia.com/gpu.product=" + "x".repeat(63))).hasSize(1);
        assertThat(GfdLabels.parse("nvidia.com/gpu.product=" + "x".repeat(64))).isEmpty();
        assertThat(GfdLabels.parse("nvidia.com/mig-1" + "x".repeat(52) + ".count=1"))
                .hasSize(1);
        assertThat(GfdLabels.parse("nvidia.com/mig-1" + "x".repeat(53) + ".count=1"))
                .isEmpty();
    }
}
