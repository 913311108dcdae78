package dev.gpunode.cli.migration;

import static dev.gpunode.cli.migration.Imports.imported;
import static dev.gpunode.cli.migration.Imports.lost;
import static dev.gpunode.cli.migration.Imports.policies;
import static dev.gpunode.cli.migration.Imports.specOf;
import static dev.gpunode.cli.migration.Imports.winner;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.policy.ConfigMapFiles;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.YamlDocuments;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NvidiaDriverImportTest {
    private static final String CLUSTER_POLICY = """
            apiVersion: nvidia.com/v1
            kind: ClusterPolicy
            spec:
              driver: {useNvidiaDriverCRD: true, version: 1.2.3, upgradePolicy: {autoUpgrade: true, maxParallelUpgrades: 3}}
              devicePlugin: {config: {name: plugin}}
            ---
            {kind: ConfigMap, metadata: {name: plugin}, data: {shared: "sharing: {timeSlicing: {resources: [{name: gpu, replicas: 2}]}}"}}
            """;
    private static final String DEFAULT = driver("default", "default: true, version: 580.126.20");
    private static final String LEGACY = driver("legacy", "version: 535.274.02, nodeSelector: {pool: old}");

    private static String driver(String name, String spec) {
        return "{apiVersion: nvidia.com/v1alpha1, kind: NVIDIADriver, metadata: {name: %s}, spec: {%s}}"
                .formatted(name, spec);
    }

    private static String describe(ImportResult result, String... labels) {
        return winner(result, labels)
                .map(GpuNodePolicy::getSpec)
                .map(spec -> Objects.requireNonNullElse(
                                spec.driver().version(), spec.driver().source())
                        + (spec.mig() == null ? "" : " mig")
                        + (spec.sharing() == null ? "" : " shared"))
                .orElse("no policy");
    }

    @Test
    void everyCombinationOfLabelsHasOnePolicy() {
        var result = imported(
                CLUSTER_POLICY,
                DEFAULT,
                LEGACY,
                driver("canary", "version: 595.91.07, nodeSelector: {canary: true}"),
                "{version: v1, mig-configs: {small: [{devices: all, mig-enabled: true, mig-devices: {1g.10gb: 7}}]}}");
        var mig = "nvidia.com/mig.config";
        var plugin = "nvidia.com/device-plugin.config";

        assertThat(List.of(
                        describe(result),
                        describe(result, mig, "small", plugin, "shared"),
                        describe(result, "pool", "old"),
                        describe(result, "pool", "old", mig, "small"),
                        describe(result, "canary", "true", plugin, "shared"),
                        describe(result, "pool", "old", "canary", "true", mig, "small", plugin, "shared")))
                .containsExactly(
                        "580.126.20",
                        "580.126.20 mig shared",
                        "535.274.02",
                        "535.274.02 mig",
                        "595.91.07 shared",
                        "535.274.02 mig shared");
        assertThat(result.isComplete()).isTrue();
    }

    @Test
    void aNodeThatNoObjectSelectsGetsNoDriverFromGpunode() {
        assertThat(describe(imported(CLUSTER_POLICY, LEGACY))).isEqualTo("HOST");
        assertThat(describe(imported(LEGACY))).isEqualTo("no policy");
        assertThat(describe(imported(LEGACY), "pool", "old")).isEqualTo("535.274.02");
        assertThat(lost(imported(CLUSTER_POLICY))).containsExactly("driver.useNvidiaDriverCRD");
    }

    @Test
    void objectsThatGpuOperatorIgnoresAreNamed() {
        var result = imported(CLUSTER_POLICY.replace("CRD: true", "CRD: false"), LEGACY);

        assertThat(describe(result, "pool", "old")).isEqualTo("1.2.3");
        assertThat(result.notes())
                .anyMatch(
                        note -> note.kind() == Note.Kind.CHECK && note.setting().equals("NVIDIADriver/legacy"));
    }

    @Test
    void theChartsDefaultObjectComesFromTheValues() {
        var values =
                "{driver: {version: 570.148.08, nvidiaDriverCRD: {enabled: true}}, gds: {enabled: true}, daemonsets: {labels: {a: b}}}";

        assertThat(imported(values).yaml())
                .isEqualTo(imported(values.replace("CRD: {enabled: true", "CRD: {enabled: false"))
                        .yaml());
        assertThat(describe(imported(values, LEGACY))).isEqualTo("570.148.08");
        assertThat(describe(imported(values, LEGACY), "pool", "old")).isEqualTo("535.274.02");
        assertThat(describe(imported(values, DEFAULT))).isEqualTo("580.126.20");
        assertThat(imported(values, LEGACY).isComplete()).isTrue();
        assertThat(lost(imported(values.replace("CRD: {", "CRD: {deployDefaultCR: false, "))))
                .containsExactly("driver.nvidiaDriverCRD.enabled");
    }

    @Test
    void theFieldsOfAnObjectAreCarriedOrNamed() {
        var object = driver("all", """
                version: 580.126.20, repository: example.com/gpu, image: driver, repoConfig: {name: mirror}, gds: {enabled: true},
                licensingConfig: {name: license}, labels: {team: a}, priorityClassName: gpus, tolerations: [{operator: Exists}],
                upgradePolicy: {autoUpgrade: false}, manager: {version: v1}, virtualTopologyConfig: {name: topology}""");
        var spec = specOf(CLUSTER_POLICY, object);

        assertThat(spec.driver().image()).isEqualTo("example.com/gpu/driver");
        assertThat(spec.driver().repositories()).isEqualTo(new ConfigMapFiles("mirror", null));
        assertThat(spec.driver().licensing().secret()).isEqualTo("license");
        assertThat(spec.driver().loadsGds()).isTrue();
        assertThat(spec.driver().podLabels()).isEqualTo(Map.of("team", "a"));
        assertThat(spec.driver().priorityClassName()).isEqualTo("gpus");
        assertThat(spec.toolkit().priorityClassName()).isNull();
        assertThat(spec.rollout().approval()).isEqualTo(Rollout.Approval.MANUAL);
        assertThat(specOf(CLUSTER_POLICY, DEFAULT).rollout().maxUnavailable().toJson())
                .hasToString("3");
        assertThat(lost(imported(CLUSTER_POLICY, object)))
                .containsExactly("NVIDIADriver/all.virtualTopologyConfig.name");
    }

    @Test
    void aHostManagerObjectBecomesTheVgpuManager() {
        var result = imported(
                CLUSTER_POLICY.replace(
                        "spec:", "spec:\n  sandboxWorkloads: {enabled: true}\n  vgpuDeviceManager: {enabled: true}"),
                driver(
                        "hosts",
                        "driverType: vgpu-host-manager, repository: example.com, image: vgpu, version: 580.105.06, nodeSelector: {pool: vms}"),
                "{version: v1, vgpu-configs: {default: [{devices: all, vgpu-devices: {A10-4Q: 6}}]}}");
        var manager = winner(result, "pool", "vms", "nvidia.com/gpu.workload.config", "vm-vgpu")
                .orElseThrow()
                .getSpec()
                .vgpuManager();

        assertThat(manager.source()).isEqualTo(Source.MANAGED);
        assertThat(manager.image() + ":" + manager.version()).isEqualTo("example.com/vgpu:580.105.06");
        assertThat(result.isComplete()).isTrue();
    }

    @Test
    void besideGpuOperatorEveryDriverIsExternalAndNothingIsShared() {
        var inputs = new ImportInputs(null).add(YamlDocuments.objects(CLUSTER_POLICY + "---\n" + LEGACY));
        var result = PolicyImporter.run(
                inputs, new PolicyImporter.Options("i", Imports.USUAL.nodeLabels(), true, "gpus", null));

        assertThat(policies(result)).hasSize(1);
        assertThat(describe(result, "pool", "old", "nvidia.com/device-plugin.config", "shared"))
                .isEqualTo("EXTERNAL");
        assertThat(result.isComplete()).isTrue();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            driverType: tpu          | driverType: must be
            nodeSelector: [pool]     | nodeSelector: must map keys
            usePrecompiled: maybe    | usePrecompiled: must be true or false
            """)
    void badInputNamesTheObject(String spec, String cause) {
        assertThatThrownBy(() -> imported(driver("odd", spec)))
                .isInstanceOf(BadInputException.class)
                .hasMessageContainingAll("NVIDIADriver/odd", cause);
    }
}
