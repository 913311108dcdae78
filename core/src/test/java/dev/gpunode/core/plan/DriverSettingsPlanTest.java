package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DriverSupport;
import dev.gpunode.core.host.DriverSupport.NetworkDriver;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The driver's configuration, GPUDirect, pod options and the validation workload, as the planner sees them. */
class DriverSettingsPlanTest extends PlanFixture {
    private static String driver(String settings) {
        return "driver: {version: 580.126.20, " + settings + "}";
    }

    private void networkDriver(NetworkDriver state) {
        host.support = new DriverSupport(false, List.of(), null, List.of(), state);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            moduleParameters: {nvidia: {NVreg_EnableGpuFirmware: 0}} | true
            repositories: {configMap: copy, keys: [a.list]}          | true
            certificates: {configMap: copy, keys: [a.crt]}           | true
            licensing: {secret: license}                             | true
            gdrcopy: {enabled: true}                                 | true
            gdrcopy: {enabled: false}                                | false
            moduleParameters: {nvidia: {}}                           | false
            podLabels: {team: ml}, priorityClassName: high           | false
            imagePullPolicy: Always, podAnnotations: {a: b}          | false
            """)
    void onlyASettingThatTheDriverReadsReplacesIt(String settings, boolean replaces) {
        run(MANAGED);

        assertThat(plan(driver(settings))).isInstanceOf(replaces ? Plan.Change.class : Plan.InPlace.class);
    }

    @Test
    void thePodOptionsOfAnAddOnRestartItAndEvictNothing() {
        run(MANAGED);
        addPod("job", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-0");

        assertThat(transition(MANAGED + "\ndevicePlugin: {podLabels: {team: ml}}")
                        .scope()
                        .gpus())
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "NOT_LOADED, true, mlx5_core",
        "NOT_LOADED, false, Network Operator",
        "LOADED, false, hostMofed",
        "LOADED, true,",
        "READY_IN_CONTAINER, false,",
        "NO_ADAPTER, false,"
    })
    void rdmaWaitsForTheNetworkDriverBeforeAnythingIsEvicted(NetworkDriver state, boolean onHost, String words) {
        networkDriver(state);

        var blockers =
                plan(driver("rdma: {enabled: true, hostMofed: " + onHost + "}")).blockers();

        if (words == null) {
            assertThat(blockers).isEmpty();
        } else {
            assertOnly(blockers, Reason.NETWORK_DRIVER_MISSING, words);
        }
    }

    @Test
    void aNodeThatHasItsRevisionDoesNotWaitAfterAReboot() {
        networkDriver(NetworkDriver.READY_IN_CONTAINER);
        reach(driver("rdma: {enabled: true}"));
        networkDriver(NetworkDriver.NOT_LOADED);

        assertThat(planner().toReapply(past.applied())).isInstanceOf(Plan.Change.class);
    }

    @Test
    void storageIsRefusedOnAGpuWithoutOpenModules() {
        host.gpu(GPU, "10de:1db4", null);

        assertOnly(plan(driver("gds: {enabled: true}")).blockers(), Reason.UNSUPPORTED_SETTING, GPU, "Turing");
    }

    @Test
    void gpuDirectModulesAreUnloadedBeforeTheDriver() {
        run(driver("gds: {enabled: true}, gdrcopy: {enabled: true}"));
        host.module("nvidia_fs", 0)
                .module("gdrdrv", 0)
                .module("nvidia_uvm", 0)
                .module("nvidia", 3, "nvidia_uvm", "gdrdrv");

        assertThat(hostSteps(MANAGED))
                .filteredOn(step -> step.startsWith("UnloadModule"))
                .containsExactly(
                        "UnloadModule nvidia_fs",
                        "UnloadModule gdrdrv",
                        "UnloadModule nvidia_uvm",
                        "UnloadModule nvidia");
    }

    @Test
    void aSettingThatHasNoEffectIsNamed() {
        assertOnly(warnings(driver("rdma: {enabled: true}")), Reason.SETTING_IGNORED, "no ConnectX adapter");

        twoGpusOnHostDriver();
        assertThat(warnings(MANAGED)).isEmpty();
        assertOnly(
                warnings(driver("moduleParameters: {nvidia: {A: 1}}, gds: {enabled: true}")),
                Reason.SETTING_IGNORED,
                "gds, moduleParameters");
    }

    @Test
    void aFailedWorkloadKeepsTheGpusFromBeingAdvertised() {
        run(MANAGED + "\nvalidation: {image: 'example.com/cuda:1', command: [vectorAdd]}");
        setPod(OperandKind.VALIDATOR, false, 3, new OperandPod.Check(1, "out of memory", true));

        assertThat(readiness().markers()).doesNotContainKey("toolkit-ready");
        assertOnly(
                readiness().unavailableReason(Map.of()).stream().toList(),
                Reason.VALIDATION_FAILED,
                "spec.validation",
                "out of memory");
    }
}
