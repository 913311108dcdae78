package dev.gpunode.core.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The rules that the model of a host applies to what the readers give it. */
class HostModelTest {
    @ParameterizedTest
    @CsvSource({
        "/system.slice/dcgm.service, dcgm.service,",
        "/kubepods.slice/kubepods-pod11111111_2222_3333_4444_555555555555.slice/c.scope,, 11111111-2222-3333-4444-555555555555",
        "/kubepods/pod0123456789abcdef0123456789abcdef/c,, 0123456789abcdef0123456789abcdef",
        "/,,"
    })
    void theCgroupOfAProcessNamesItsUnitOrItsPod(String cgroup, String unit, String podUid) {
        assertThat(HostProcess.of(1, "x", "0::" + cgroup, Set.of()))
                .isEqualTo(new HostProcess(1, "x", unit, podUid, Set.of()));
    }

    @ParameterizedTest
    @CsvSource({
        "nvidia, /dev/nvidia0, true",
        "nvidia, /dev/nvidia1, false",
        "nvidia, /dev/nvidiactl, true",
        "nvidia-nvswitch, /dev/nvidia-nvswitchctl, true",
        "vfio-pci, /dev/vfio/65, true",
        "vfio-pci, /dev/vfio/66, false",
        "nouveau, /dev/nvidiactl, false"
    })
    void aProcessHoldsAFunctionThroughTheNodesOfItsDriver(String driver, String node, boolean holds) {
        var function = new TestHost()
                .gpu("41:00.0", "10de:2330", driver)
                .build()
                .gpus()
                .get(0);
        assertThat(new HostProcess(1, "x", null, null, Set.of(node)).holds(function))
                .isEqualTo(holds);
    }

    @ParameterizedTest
    @CsvSource({"ubuntu, \"24.04\", ubuntu24.04", "\"rocky\", 9.5, rocky9", "arch, '',"})
    void theOsIsSpelledAsInDriverImages(String id, String version, String expected) {
        assertThat(Installed.osIn("NAME=x\nID=" + id + "\nVERSION_ID=" + version))
                .isEqualTo(Optional.ofNullable(expected));
    }

    @Test
    void theVfioModuleWithTheMostSpecificAliasIsChosen() {
        var aliases = List.of(
                new Vfio.Alias("vfio_pci:v*d*sv*", "vfio_pci"),
                new Vfio.Alias("vfio_pci:v000010DEd00002342sv*", "nvgrace-gpu-vfio-pci"));
        assertThat(Vfio.bestModule("pci:v000010DEd00002342sv1", aliases)).contains("nvgrace_gpu_vfio_pci");
        assertThat(Vfio.bestModule("pci:v000010DEd00002330sv1", aliases)).contains("vfio_pci");
    }

    @Test
    void theLastOfStackedMountsIsUnmountedFirstAndASharedChildCounts() {
        var mounts = Stream.of(
                        "40 30 0:50 / /a\\040b rw - overlay o rw",
                        "20 40 0:51 / /a\\040b rw - overlay o rw",
                        "21 20 0:5 / /a\\040b/dev rw shared:2 - devtmpfs udev rw")
                .map(line -> Mount.parse(line).orElseThrow())
                .toList();
        var top = Mount.outermost(mounts).orElseThrow();
        assertThat(top).isEqualTo(new Mount(20, 40, "/a b", false));
        assertThat(top.propagates(mounts)).isTrue();
        assertThat(top.propagates(mounts.subList(0, 2))).isFalse();
        assertThat(top.isWithin("/a")).isFalse();
        assertThat(Mount.parse("not a mount")).isEmpty();
    }

    /** The main file has the handler, and an imported file only enables CDI. */
    @ParameterizedTest
    @CsvSource({"1.7.22, false", "2.0.0, true", "2.3.0, true"})
    void onlyContainerd2MergesTheSectionsOfTwoFiles(String version, boolean keepsHandler) {
        var config = new ContainerdConfig(List.of(
                file(new RuntimeSettings(Map.of("nvidia", "x"), null, null)),
                file(new RuntimeSettings(Map.of(), null, true))));
        var settings = config.readBy(
                        ContainerdVersion.in("containerd://" + version).orElseThrow())
                .orElseThrow();
        assertThat(settings.cdi()).isTrue();
        assertThat(settings.handlers().containsKey("nvidia")).isEqualTo(keepsHandler);
    }

    private static ContainerdConfig.File file(RuntimeSettings settings) {
        return new ContainerdConfig.File(2, false, List.of(), List.of(), Map.of("io.containerd.grpc.v1.cri", settings));
    }

    @Test
    void mediatedDevicesKeepTheirSysfsIdsAndGetTheirBackingFromNvidiaSmi() {
        var backing = new VgpuType.Backing(19, 1);
        var listed = List.of(new VgpuType("GRID A100-1-5C", "474", 7, backing));
        var sysfs = List.of(new VgpuType("GRID A100-1-5C", "nvidia-474", 7, null));
        var vgpus =
                new Vgpus(8, 8, null, GpuInfo.Kind.MDEV, sysfs, true, Map.of(), List.of(), null).withAllTypes(listed);
        assertThat(vgpus.types()).containsExactly(new VgpuType("GRID A100-1-5C", "nvidia-474", 7, backing));
        assertThat(vgpus.info().offered()).isEqualTo(Map.of("A100-1-5C", 7));
    }
}
