package dev.gpunode.cli.migration;

import static dev.gpunode.cli.migration.Imports.imported;
import static dev.gpunode.cli.migration.Imports.lost;
import static dev.gpunode.cli.migration.Imports.policies;
import static dev.gpunode.cli.migration.Imports.specOf;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.ConfigMapFiles;
import dev.gpunode.api.policy.EnvSource;
import dev.gpunode.api.policy.GpuDirect;
import dev.gpunode.api.policy.ImagePullPolicy;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.ValidationWorkload;
import dev.gpunode.core.input.YamlDocuments;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OperandImportTest {
    private static final String DRIVER = "driver:\n  version: 580.126.20\n";
    private static final String PARAMETERS = DRIVER + "  kernelModuleConfig: {name: params}\n";

    private static String parameterFile(String key, String text) {
        return "kind: ConfigMap\nmetadata: {name: params}\ndata:\n  " + key + ": |\n" + text.indent(4);
    }

    @Test
    void theDriversFilesAndSecretsAreCarriedAndMustBeCopied() {
        var values = DRIVER + """
                  repoConfig: {configMapName: mirror}
                  certConfig: {name: proxy-ca}
                  licensingConfig: {secretName: license, nlsEnabled: true}
                  secretEnv: tokens
                  env: [{name: HTTPS_PROXY, value: "http://me:hunter2@proxy.example.com"}]
                """;
        var result = imported(values, "{kind: Secret, metadata: {name: tokens}, stringData: {TOKEN: swordfish}}");
        var driver = policies(result).get(0).getSpec().driver();
        var notes = result.notesText().render(false);

        assertThat(driver.repositories()).isEqualTo(new ConfigMapFiles("mirror", null));
        assertThat(driver.certificates()).isEqualTo(new ConfigMapFiles("proxy-ca", null));
        assertThat(driver.licensing().secret()).isEqualTo("license");
        assertThat(driver.envFrom())
                .containsExactly(new EnvSource(new EnvSource.Reference("tokens", null), null, null));
        assertThat(driver.env()).extracting(PodSettings.Variable::name).containsExactly("HTTPS_PROXY");
        assertThat(notes)
                .contains(
                        "ConfigMap mirror into gpunode's namespace, gpus",
                        "ConfigMap proxy-ca",
                        "Secret license",
                        "Secret tokens",
                        "has a password")
                .doesNotContain("hunter2");
        assertThat(notes + result.yaml()).doesNotContain("swordfish");
        assertThat(result.isComplete()).isTrue();
    }

    @Test
    void aLicenseInAConfigMapMustBecomeASecretAndIsNotPrinted() {
        var values = DRIVER + "  licensingConfig: {configMapName: license, nlsEnabled: true}";
        var result = imported(
                values,
                "{kind: ConfigMap, metadata: {name: license}, data: {client_configuration_token.tok: swordfish}}");

        assertThat(result.yaml() + result.notesText().render(false))
                .contains("secret: license", "kubectl create secret generic license -n gpus")
                .doesNotContain("swordfish");
        assertThat(result.isComplete()).isTrue();
        assertThat(lost(imported(values.replace("true", "false"))))
                .containsExactly("driver.licensingConfig.nlsEnabled");
    }

    @Test
    void aParameterFileBecomesModuleParameters() {
        var file = parameterFile("nvidia.conf", """
                # Lets users profile.
                NVreg_RestrictProfilingToAdminUsers=0

                options nvidia NVreg_EnableGpuFirmware=0 NVreg_RegistryDwords="A=1;B=0x2"
                """) + "  nvidia-uvm.conf: uvm_disable_hmm=1";
        var result = imported(PARAMETERS, file);

        assertThat(policies(result).get(0).getSpec().driver().moduleParameters())
                .isEqualTo(Map.of(
                        "nvidia",
                        Map.of(
                                "NVreg_RestrictProfilingToAdminUsers",
                                "0",
                                "NVreg_EnableGpuFirmware",
                                "0",
                                "NVreg_RegistryDwords",
                                "A=1;B=0x2"),
                        "nvidia-uvm",
                        Map.of("uvm_disable_hmm", "1")));
        assertThat(result.isComplete()).isTrue();
        assertThat(lost(imported(PARAMETERS))).containsExactly("driver.kernelModuleConfig.name");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            nvidia.conf     | A=$(reboot)
            nvidia.conf     | A="1 B=2"
            nvidia.conf     | A.B=1
            nvidia.conf     | blacklist nouveau
            nvidia-drm.conf | modeset=1
            """)
    void aParameterThatAPolicyCannotHaveIsLost(String key, String line) {
        var result = imported(PARAMETERS, parameterFile(key, line));

        assertThat(lost(result)).containsExactly("driver.kernelModuleConfig." + key);
        assertThat(policies(result).get(0).getSpec().driver().moduleParameters())
                .isNull();
    }

    @Test
    void gpuDirectIsCarriedWithItsImages() {
        var values = DRIVER + """
                  imagePullSecrets: [a]
                  rdma: {enabled: true, useHostMofed: true}
                gds: {enabled: true, repository: example.com/gpu, version: 2.26.6, imagePullSecrets: [a, b], env: [{name: A, value: b}]}
                gdrcopy: {enabled: true}
                """;
        var driver = specOf(values).driver();

        assertThat(driver.rdma()).isEqualTo(new GpuDirect.Rdma(true, true));
        assertThat(driver.gds()).isEqualTo(new GpuDirect.Module(true, "example.com/gpu/nvidia-fs", "2.26.6"));
        assertThat(driver.loadsGdrcopy()).isTrue();
        assertThat(driver.imagePullSecrets()).containsExactly("a", "b");
        assertThat(driver.env()).containsExactly(PodSettings.Variable.of("A", "b"));
        assertThat(lost(imported(values))).isEmpty();
        assertThat(lost(imported(DRIVER + "  usePrecompiled: true\ngds: {enabled: true}")))
                .containsExactly("gds.enabled");
    }

    @Test
    void withAHostDriverGpuDirectOnlyConfiguresTheDevicePlugin() {
        var spec = specOf("{driver: {enabled: false}, gds: {enabled: true}, gdrcopy: {enabled: true}}");

        assertThat(spec.driver().loadsGds()).isFalse();
        assertThat(spec.devicePlugin().env())
                .extracting(PodSettings.Variable::name)
                .containsExactly("GDS_ENABLED", "MOFED_ENABLED", "GDRCOPY_ENABLED");
    }

    @Test
    void theDriverVersionOptionAppliesOnlyIfTheSettingsHaveNone() {
        var options = new PolicyImporter.Options("i", Map.of("gpus", "yes"), false, "gpus", "570.148.08");

        assertThat(Stream.of("driver: {enabled: true}", DRIVER)
                        .map(values ->
                                PolicyImporter.run(new ImportInputs(null).add(YamlDocuments.objects(values)), options))
                        .filter(ImportResult::isComplete)
                        .map(result ->
                                policies(result).get(0).getSpec().driver().version()))
                .containsExactly("570.148.08", "580.126.20");
    }

    @Test
    void podOptionsReachEveryManagedOperand() {
        var spec = specOf(DRIVER + """
                daemonsets:
                  labels: {example.com/team: 7, helm.sh/chart: gpu-operator-v1, app.kubernetes.io/managed-by: gpu-operator}
                  annotations: {sidecar.istio.io/inject: "false"}
                  priorityClassName: gpus
                dcgmExporter: {annotations: {prometheus.io/scrape: "true"}, imagePullPolicy: Always}
                """);

        assertThat(List.of(
                        spec.driver(),
                        spec.toolkit(),
                        spec.devicePlugin(),
                        spec.featureDiscovery(),
                        spec.metricsExporter()))
                .allSatisfy(operand -> {
                    assertThat(operand.podLabels()).isEqualTo(Map.of("example.com/team", "7"));
                    assertThat(operand.podAnnotations()).containsEntry("sidecar.istio.io/inject", "false");
                    assertThat(operand.priorityClassName()).isEqualTo("gpus");
                });
        assertThat(spec.metricsExporter().podAnnotations()).containsKey("prometheus.io/scrape");
        assertThat(spec.metricsExporter().imagePullPolicy()).isEqualTo(ImagePullPolicy.ALWAYS);
        assertThat(spec.driver().imagePullPolicy()).isNull();
    }

    @Test
    void inlineCountersArePrintedAsAConfigMapBeforeThePolicies() {
        var values = DRIVER + """
                dcgmExporter:
                  env: [{name: DCGM_EXPORTER_COLLECTORS, value: /etc/dcgm-exporter/dcgm-metrics.csv}]
                  config:
                    name: counters
                    create: true
                    data: |-
                      # Clocks
                      DCGM_FI_DEV_SM_CLOCK,  gauge, SM clock (in MHz).
                """;
        var result = imported(values);
        var configMap = YamlDocuments.objects(result.yaml()).get(0);
        var exporter = policies(result).get(0).getSpec().metricsExporter();

        assertThat(configMap.at("/metadata/namespace").asText() + "/"
                        + configMap.at("/metadata/name").asText())
                .isEqualTo("gpus/counters");
        assertThat(configMap.at("/data/dcgm-metrics.csv").asText())
                .isEqualTo("# Clocks\nDCGM_FI_DEV_SM_CLOCK,  gauge, SM clock (in MHz).\n");
        assertThat(exporter.counters()).isEqualTo(new ConfigMapFiles("counters", null));
        assertThat(exporter.env()).isEmpty();
        assertThat(result.isComplete()).isTrue();
        assertThat(imported(values.replace("create: true", "create: false")).configMaps())
                .isEmpty();
    }

    @Test
    void theServiceMonitorBecomesValuesOfTheChart() {
        var values = DRIVER + """
                dcgmExporter:
                  service: {type: ClusterIP, internalTrafficPolicy: Cluster}
                  serviceMonitor:
                    enabled: true
                    interval: 30s
                    scrapeTimeout: 20s
                    honorLabels: true
                    additionalLabels: {release: prometheus}
                    relabelings: [{source_labels: [node], targetLabel: instance}]
                """;
        var result = imported(values);
        var printed = result.notesText().render(false).split("gpunode's chart:\n", -1)[1];

        assertThat(YamlDocuments.objects(printed)).isEqualTo(YamlDocuments.objects("""
                metricsExporter:
                  serviceMonitor: {enabled: true, interval: 30s, scrapeTimeout: 20s, honorLabels: true, labels: {release: prometheus},
                    relabelings: [{sourceLabels: [node], targetLabel: instance}]}
                """));
        assertThat(result.isComplete()).isTrue();
        assertThat(imported(values.replace("enabled: true", "enabled: false"))
                        .chartValues()
                        .isEmpty())
                .isTrue();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            enablePodLabels: true                                                  | enablePodLabels
            service: {type: NodePort}                                              | service.type
            hostNetwork: true                                                      | hostNetwork
            env: [{name: DCGM_EXPORTER_LISTEN, value: ':9500'}]                    | env.DCGM_EXPORTER_LISTEN
            env: [{name: DCGM_EXPORTER_CONFIGMAP_DATA, value: 'a:b'}]              | env.DCGM_EXPORTER_CONFIGMAP_DATA
            env: [{name: DCGM_REMOTE_HOSTENGINE_INFO, value: 'localhost:5555'}]    | env.DCGM_REMOTE_HOSTENGINE_INFO
            """)
    void whatTheExportersPodCannotDoIsLost(String settings, String setting) {
        var result = imported(DRIVER + "dcgmExporter: {" + settings + "}");

        assertThat(lost(result)).containsExactly("dcgmExporter." + setting);
        assertThat(policies(result).get(0).getSpec().metricsExporter().env()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            cuda: {env: [{name: WITH_WORKLOAD, value: 'true'}]}                                       | nvcr.io/nvidia/gpu-operator:v26.7.0
            plugin: {env: [{name: WITH_WORKLOAD, value: true}]}, version: v24.9.2                     | nvcr.io/nvidia/cloud-native/gpu-operator-validator:v24.9.2
            cuda: {env: [{name: WITH_WORKLOAD, value: 'true'}]}, repository: a.io, version: v25.10.1  | a.io/gpu-operator:v25.10.1
            plugin: {env: [{name: WITH_WORKLOAD, value: 'false'}]}                                    |
            """)
    void aCudaWorkloadThatIsTurnedOnBecomesValidation(String validator, @Nullable String image) {
        assertThat(specOf(DRIVER + "validator: {" + validator + "}").validation())
                .isEqualTo(image == null ? null : new ValidationWorkload(image, List.of("vectorAdd"), null));
    }
}
