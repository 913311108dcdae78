package dev.gpunode.cli.migration;

import static dev.gpunode.cli.migration.Imports.imported;
import static dev.gpunode.cli.migration.Imports.lost;
import static dev.gpunode.cli.migration.Imports.policies;
import static dev.gpunode.cli.migration.Imports.specOf;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.api.policy.AllocationMode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DraImportTest {
    private static final String DRA_VALUES = """
            clusterPolicy: {deployCR: false}
            gpuCluster: {deployCR: true}
            driver: {version: 580.126.20, nvidiaDriverCRD: {enabled: true}}
            """;
    private static final String NO_PLUGIN = "{driver: {version: 580.126.20}, devicePlugin: {enabled: false}}";
    private static final String DRIVER_CHART = """
            nvidiaDriverRoot: /run/nvidia/driver
            gpuResourcesEnabledOverride: true
            image: {repository: registry.example.com/dra, tag: v0.5.1}
            kubeletPlugin:
              kubeletPluginsDirectoryPath: /data/kubelet/plugins
              containers: {gpus: {env: [{name: A, value: b}], resources: {limits: {memory: 1Gi}}}}
            """;

    private static List<String> variables(GpuNodePolicySpec spec) {
        return spec.draDriver().env().stream()
                .map(it -> it.name() + "=" + it.value())
                .toList();
    }

    @Test
    void valuesThatChooseAGpuClusterBecomeOneDraPolicy() {
        var result = imported(DRA_VALUES + """
                devicePlugin: {config: {name: time-slicing}}
                draDriver:
                  repository: registry.example.com
                  version: v0.5.1
                  featureGates: {NVMLDeviceHealthCheck: true, DynamicMIG: false}
                  gpus: {kubeletPlugin: {env: [{name: A, value: b}]}}
                """, Imports.MIG);
        assertThat(policies(result))
                .singleElement()
                .extracting(GpuNodePolicy::getSpec)
                .satisfies(spec -> {
                    assertThat(spec.allocation()).isEqualTo(AllocationMode.DRA);
                    assertThat(spec.driver().version()).isEqualTo("580.126.20");
                    assertThat(spec.draDriver().image()).isEqualTo("registry.example.com/dra-driver-nvidia-gpu");
                    assertThat(variables(spec))
                            .containsExactly("A=b", "FEATURE_GATES=DynamicMIG=false,NVMLDeviceHealthCheck=true");
                });
        assertThat(result.isComplete()).isTrue();
        assertThat(result.notesText().render(false)).contains("ComputeDomains", "because gpuCluster.deployCR is true");
    }

    @Test
    void theDefaultSectionOfTheChartEnablesNothing() {
        var result = imported(
                "{driver: {version: 580.126.20}, gpuCluster: {deployCR: false}, draDriver: {version: v0.5.0}}");
        assertThat(result.yaml()).doesNotContain("allocation", "draDriver");
        assertThat(result.isComplete()).isTrue();
    }

    @Test
    void gatesThatGpunodeRefusesAreLostAndThePolicyStaysValid() {
        var result = imported(DRA_VALUES
                + "draDriver: {featureGates: {DynamicMIG: true, MPSSupport: true, TimeSlicingSettings: true}}");
        assertThat(lost(result))
                .containsExactly("draDriver.featureGates.DynamicMIG", "draDriver.featureGates.MPSSupport");
        assertThat(variables(policies(result).get(0).getSpec()))
                .containsExactly("FEATURE_GATES=TimeSlicingSettings=true");
    }

    @Test
    void aGpuClusterTakesItsDriverFromAnNvidiaDriverOrElseFromTheHost() {
        var cluster =
                "{kind: GPUCluster, metadata: {name: c}, spec: {draDriver: {version: v0.5.0}, hostPaths: {kubeletRootDir: /k}}}";
        var driver = "{kind: NVIDIADriver, metadata: {name: d}, spec: {default: true, version: 580.126.20}}";
        assertThat(specOf(cluster).driver().source()).isEqualTo(Source.HOST);
        assertThat(specOf(cluster).metricsExporter().source()).isEqualTo(AddOnSettings.Provider.NONE);
        assertThat(specOf(cluster, driver).driver().source()).isEqualTo(Source.MANAGED);
        assertThat(imported(cluster, driver).yaml()).contains("allocation: Dra", "kubeletRoot: /k");
        assertThat(imported(cluster, driver).isComplete()).isTrue();
    }

    @Test
    void theDriversOwnChartIsReadFromAFileOrARelease() {
        var release =
                "kind: HelmRelease\nmetadata: {name: dra}\nspec:\n  chart: {spec: {chart: nvidia-dra-driver-gpu}}\n  values:\n"
                        + DRIVER_CHART.indent(4);
        var result = imported(NO_PLUGIN, DRIVER_CHART);
        var spec = policies(result).get(0).getSpec();
        assertThat(spec.allocation()).isEqualTo(AllocationMode.DRA);
        assertThat(spec.draDriver().version()).isEqualTo("v0.5.1");
        assertThat(result.yaml())
                .contains("image: registry.example.com/dra", "kubeletRoot: /data/kubelet", "memory: 1Gi")
                .doesNotContain("devicePlugin");
        assertThat(result.isComplete()).isTrue();
        assertThat(imported(release, NO_PLUGIN)).isEqualTo(result);
    }

    @Test
    void theDriversChartAloneUsesTheHostsDriver() {
        assertThat(imported("{nvidiaDriverRoot: /opt/nvidia, gpuResourcesEnabledOverride: true}")
                        .yaml())
                .contains("allocation: Dra", "source: Host", "driverRoot: /opt/nvidia");
    }

    @Test
    void aNoteHasTheNameOfTheSettingInTheUsersFile() {
        assertThat(
                        lost(
                                imported(
                                        NO_PLUGIN,
                                        "{consumableShares: memory, kubeletPlugin: {containers: {gpus: {env: [{name: FEATURE_GATES, value: DynamicMIG=true}]}}}}")))
                .containsExactly(
                        "dra-driver-nvidia-gpu.consumableShares",
                        "dra-driver-nvidia-gpu.kubeletPlugin.containers.gpus.env.FEATURE_GATES");
    }

    @Test
    void theDevicePluginStaysWhereItRuns() {
        var values = "driver: {version: 580.126.20}";
        var computeDomains = imported(values, "resources: {gpus: {enabled: false}}");
        var both = imported(values, DRIVER_CHART);
        assertThat(computeDomains.yaml())
                .isEqualTo(both.yaml())
                .isEqualTo(imported(values).yaml());
        assertThat(computeDomains.isComplete()).isTrue();
        assertThat(lost(both)).containsExactly("dra-driver-nvidia-gpu");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {kind: GPUCluster}                                                      | has no spec
            {gpuCluster: {deployCR: perhaps}}                                       | must be true or false
            {gpuCluster: {deployCR: true}, draDriver: {featureGates: {A: maybe}}}   | names of gates
            {kind: List, items: [{kind: GPUCluster, spec: {}}, {apiVersion: nvidia.com/v1, kind: ClusterPolicy, spec: {}}]} | give only the one
            """)
    void badInputNamesItsCause(String file, String cause) {
        assertThatThrownBy(() -> imported(file))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining(cause);
    }
}
