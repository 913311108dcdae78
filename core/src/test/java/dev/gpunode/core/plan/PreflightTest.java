package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.DriverSupport;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** What blocks a policy on a host, and what only causes a warning. */
class PreflightTest extends PlanFixture {
    private static final String VGPU = "workload: Vgpu\nvgpu: {L40-8Q: 1}\n";
    private static final String PRECOMPILED = "driver: {version: '580', precompiled: true}";
    private static final Consumer<PlanFixture> AS_IT_IS = n -> {};

    static Stream<Arguments> hardware() {
        return Stream.of(
                row("no GPU", n -> n.host.unplug(GPU), MANAGED, Reason.NO_GPU_MATCHED, "no NVIDIA GPU"),
                row("an unknown index", AS_IT_IS, SECOND_FOR_VMS, Reason.NO_GPU_MATCHED, "index 1"),
                row(
                        "an unknown address",
                        AS_IT_IS,
                        "gpus: [{match: {addresses: ['81:00.0']}, workload: Unmanaged}]",
                        Reason.NO_GPU_MATCHED,
                        "address " + SECOND),
                row(
                        "off the bus",
                        n -> n.host.offTheBus.add(ADDRESS),
                        PASSTHROUGH,
                        Reason.DEVICE_MISSING,
                        "off the bus"),
                row(
                        "no IOMMU",
                        n -> n.host.device(GPU, H100, 0x030200, null, null),
                        PASSTHROUGH,
                        Reason.NO_IOMMU,
                        "intel_iommu=on"),
                row(
                        "a shared group",
                        n -> n.host.device("0000:42:00.0", "8086:1521", 0x020000, "igb", 0x41),
                        PASSTHROUGH,
                        Reason.SHARED_IOMMU_GROUP,
                        "8086:1521 on igb"),
                row(
                        "a group with a Container GPU",
                        n -> n.host.device(SECOND, H100, 0x030200, null, 0x41),
                        MANAGED + SECOND_FOR_VMS,
                        Reason.SHARED_IOMMU_GROUP,
                        "a GPU on nvidia"),
                row(
                        "no VFIO",
                        n -> n.host.gpu(SECOND, H100, null).vfioInstalled = false,
                        PASSTHROUGH,
                        Reason.VFIO_UNAVAILABLE,
                        "Each of the GPUs"));
    }

    static Stream<Arguments> otherOwners() {
        return Stream.of(
                row(
                        "a host driver",
                        PlanFixture::twoGpusOnHostDriver,
                        PASSTHROUGH,
                        Reason.HOST_DRIVER_PRESENT,
                        "TakeOver"),
                row(
                        "a foreign driver",
                        n -> n.host.bind(GPU, "nvidia").withDriverContainer(Running.FOREIGN),
                        PASSTHROUGH,
                        Reason.CONFLICTING_MANAGER,
                        "driver container"),
                row(
                        "a foreign vGPU manager",
                        n -> n.host.module("nvidia_vgpu_vfio", 0).withDriverContainer(Running.FOREIGN),
                        PASSTHROUGH,
                        Reason.CONFLICTING_MANAGER,
                        "sriov-manage"),
                row(
                        "the console",
                        n -> n.host.console = new Host.Console(ADDRESS, List.of("vtcon1")),
                        PASSTHROUGH,
                        Reason.CONSOLE_GPU,
                        "consoleGpu"),
                row(
                        "virtual functions",
                        n -> n.host.vgpus.put(
                                ADDRESS, new Vgpus(2, 2, null, null, List.of(), false, Map.of(), List.of(), null)),
                        PASSTHROUGH,
                        Reason.DEVICE_IN_USE,
                        "sriov_numvfs"),
                row(
                        "an unloaded host driver",
                        n -> {
                            n.host.withHostStack();
                            n.run("");
                            n.host.bind(GPU, null).drivers.clear();
                        },
                        "",
                        Reason.DRIVER_NOT_LOADED,
                        "modprobe nvidia"),
                row(
                        "a VFIO manager",
                        n -> manager(n, ForeignManager.VFIO),
                        MANAGED,
                        Reason.CONFLICTING_MANAGER,
                        "vfio-manager=false"),
                row(
                        "a MIG manager",
                        n -> manager(n, ForeignManager.MIG),
                        MANAGED + "\nmig: {1g.10gb: 1}",
                        Reason.CONFLICTING_MANAGER,
                        "mig-manager=false"),
                row(
                        "two profiles under Single",
                        AS_IT_IS,
                        MANAGED + "\nmigStrategy: Single\nmig: {1g.10gb: 1, 3g.40gb: 1}",
                        Reason.UNSUPPORTED_PROFILE,
                        "Mixed"));
    }

    static Stream<Arguments> sources() {
        return Stream.of(
                row("no driver version", AS_IT_IS, "", Reason.DRIVER_VERSION_REQUIRED, "spec.driver.version"),
                row("no vGPU manager", AS_IT_IS, VGPU, Reason.DRIVER_VERSION_REQUIRED, "spec.vgpuManager.image"),
                row("no host driver", AS_IT_IS, "driver: {source: Host}", Reason.HOST_DRIVER_MISSING, "driverRoot"),
                row(
                        "no host toolkit",
                        AS_IT_IS,
                        MANAGED + "\ntoolkit: {source: Host}",
                        Reason.HOST_TOOLKIT_MISSING,
                        "nvidia-container-runtime"),
                row(
                        "two drivers",
                        n -> n.host.withHostStack(),
                        "driver: {source: Managed, version: '1'}",
                        Reason.HOST_DRIVER_PRESENT,
                        "spec.driver.source: Host"),
                row(
                        "two toolkits",
                        n -> n.host.withHostStack(),
                        "toolkit: {source: Managed}",
                        Reason.HOST_TOOLKIT_PRESENT,
                        "spec.toolkit.source: Host"),
                row(
                        "the wrong host driver",
                        n -> n.host.withHostStack(),
                        VGPU,
                        Reason.HOST_DRIVER_PRESENT,
                        "vGPU manager"),
                row(
                        "two driver containers",
                        n -> n.host.withDriverContainer(Running.FOREIGN),
                        "driver: {source: Managed, version: '1'}",
                        Reason.CONFLICTING_MANAGER,
                        "source: External"),
                row("an unknown OS", n -> n.host.os = null, MANAGED, Reason.HOST_UNREADABLE, "as a digest"),
                row(
                        "no kernel module",
                        n -> n.host.withHostStack().support = new DriverSupport(
                                true, List.of(), null, List.of(), DriverSupport.NetworkDriver.NO_ADAPTER),
                        "",
                        Reason.DRIVER_MODULE_MISSING,
                        TestHost.KERNEL),
                row(
                        "other libraries",
                        n -> {
                            n.twoGpusOnHostDriver().support = new DriverSupport(
                                    false,
                                    List.of("570.195.03"),
                                    null,
                                    List.of(),
                                    DriverSupport.NetworkDriver.NO_ADAPTER);
                            n.host.driverVersion = "570.172.08";
                        },
                        "",
                        Reason.DRIVER_VERSION_MISMATCH,
                        "570.195.03"),
                row(
                        "a process",
                        n -> n.twoGpusOnHostDriver().process("Xorg", null, null, "/dev/nvidia1"),
                        PASSTHROUGH + TAKE_OVER,
                        Reason.DEVICE_IN_USE,
                        SECOND + " is held open or mapped by process 80 (Xorg)"),
                row(
                        "hidden processes",
                        n -> n.twoGpusOnHostDriver().hiddenProcesses = 1,
                        PASSTHROUGH + TAKE_OVER,
                        Reason.HOST_UNREADABLE,
                        "as root"));
    }

    private static void manager(PlanFixture node, ForeignManager manager) {
        node.pods.add(TestPods.pod("manager")
                .use(PodView.Use.NONE)
                .managers(Map.of(manager, true))
                .build());
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource({"hardware", "otherOwners", "sources"})
    void blockers(Consumer<PlanFixture> setUp, String policy, Reason reason, String words) {
        setUp.accept(this);
        assertOnly(plan(policy).blockers(), reason, words);
    }

    @Test
    void aBlockerCarriesItsRemedyAsData() {
        twoGpusOnHostDriver().console = new Host.Console(ADDRESS, List.of("vtcon1"));
        assertThat(plan(PASSTHROUGH).blockers())
                .flatMap(StatusReason::remedies)
                .containsExactly(
                        Remedy.set("spec.passthrough.hostDriver", "TakeOver"),
                        Remedy.set("spec.passthrough.consoleGpu", "TakeOver"));
        assertThat(plan("toolkit: {source: Managed}").blockers())
                .flatMap(StatusReason::remedies)
                .containsExactly(Remedy.set("spec.toolkit.source", "Host"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            version: 580.126.20                                          | :580.126.20-ubuntu24.04
            version: 580.126.20-ubuntu24.04                              | :580.126.20-ubuntu24.04
            version: '580', precompiled: true                            | :580-6.8.0-60-generic-ubuntu24.04
            version: 580-6.8.0-60-generic-ubuntu24.04, precompiled: true | :580-6.8.0-60-generic-ubuntu24.04
            version: 580.1.2, precompiled: true, image: example.com/d    | :580.1.2-6.8.0-60-generic-ubuntu24.04
            """)
    void theDriverTagHasTheOsOnce(String settings, String tag) {
        var driver = "driver: {" + settings + "}";
        assertThat(Operand.allOf(target(driver)).get(0).image()).endsWith(tag);
        reach(driver);
        assertThat(Operand.allOf(target(driver)).get(0).image()).endsWith(tag);
    }

    @Test
    void aDriverDigestDoesNotFollowTheHost() {
        var digest = "sha256:" + "a".repeat(64);
        assertThat(Operand.allOf(target("driver: {version: '" + digest + "'}"))
                        .get(0)
                        .image())
                .endsWith("driver@" + digest);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            version: 580.126.20, precompiled: true      | Set it to "580"
            version: '580'                              | full version
            version: 580.126.20-ubuntu22.04             | runs ubuntu24.04
            version: 580.126.20-rhel9.6                 | runs ubuntu24.04
            version: 580-ubuntu24.04, precompiled: true | kernel 6.8.0-60-generic
            """)
    void aVersionThatMakesNoTagIsRefusedWithTheFormThatIsNeeded(String settings, String words) {
        assertOnly(
                plan("driver: {" + settings + "}").blockers(),
                Reason.INVALID_DRIVER_VERSION,
                "spec.driver.version",
                words);
    }

    @Test
    void anOsWithNoImageIsWarnedAbout() {
        host.os = "rocky9";
        assertThat(warnings(MANAGED)).isEmpty();
        assertWarned(PRECOMPILED, Reason.NO_DRIVER_IMAGE, "rocky9", "unset spec.driver.precompiled");
        host.os = "ubuntu25.10";
        assertWarned(MANAGED, Reason.NO_DRIVER_IMAGE, "ubuntu25.10");
        assertThat(warnings("driver: {version: 580.126.20, image: example.com/d}"))
                .isEmpty();
    }

    @Test
    void unsignedModulesAreWarnedAboutUnlessTheDriverIsPrecompiled() {
        host.support = new DriverSupport(
                false, List.of(), "Secure Boot is on", List.of(), DriverSupport.NetworkDriver.NO_ADAPTER);
        assertWarned(MANAGED, Reason.SIGNED_MODULES_ONLY, "Secure Boot is on");
        assertThat(warnings(PRECOMPILED)).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "10de:1db4, 595.91.07, Auto, after branch 580",
        "10de:13f2, 595.91.07, Auto, after branch 580",
        "10de:102d, 580.126.20, Auto, after branch 470",
        "10de:15f8, 580.126.20, Open, open kernel modules do not",
        "10de:2901, 580.126.20, Proprietary, only the open",
        "10de:1db4, 580.126.20, Auto,",
        "10de:1eb8, 595.91.07, Open,"
    })
    void aCardThatTheDriverIgnoresIsWarnedAbout(String id, String version, String type, String words) {
        host.gpu(GPU, id, null);
        var driver = "driver: {version: %s, kernelModuleType: %s}".formatted(version, type);
        if (words == null) {
            assertThat(warnings(driver)).isEmpty();
        } else {
            assertWarned(driver, Reason.GPU_NOT_SUPPORTED, GPU, id, words);
        }
    }

    private void assertWarned(String settings, Reason reason, String... words) {
        assertThat(plan(settings).blockers()).isEmpty();
        assertOnly(warnings(settings), reason, words);
    }
}
