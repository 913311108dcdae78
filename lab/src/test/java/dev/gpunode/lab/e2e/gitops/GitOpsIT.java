package dev.gpunode.lab.e2e.gitops;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Helm 4 judges a release with kstatus, the library that Flux uses. */
@Scenario
class GitOpsIT {
    private static final String POLICY = """
            apiVersion: gpunode.dev/v1alpha1
            kind: GpuNodePolicy
            metadata: {name: {{ .Release.Name }}}
            spec:
              nodeSelector: {matchLabels: {kubernetes.io/hostname: {{ .Release.Name }}}}
              workload: Unmanaged
              gpus: [{match: {deviceIds: [{{ quote .Values.device }}]}, workload: Passthrough}]
              passthrough: {hostDriver: {{ .Values.hostDriver }}}
              rollout: {suspend: {{ .Values.suspend }}}
            """;

    @TempDir
    Path chart;

    @Test
    @Tag("long")
    void helmWaitsForTheHostsAndFailsOnlyForTheGenerationThatIsStalled(NodePool pool) throws IOException {
        Files.writeString(chart.resolve("Chart.yaml"), "{apiVersion: v2, name: policy, version: 1.0.0}");
        Files.writeString(chart.resolve("values.yaml"), "{device: '10de:1eb1', hostDriver: TakeOver, suspend: false}");
        Files.writeString(Files.createDirectory(chart.resolve("templates")).resolve("policy.yaml"), POLICY);
        var helm = Tools.helm()
                .setting("KUBECONFIG", pool.lab().kubeconfig())
                .setting("KUBECACHEDIR", chart.resolve(".cache"));
        var node = pool.node(Preset.HOST_DRIVER).inService();
        var upgrade = helm.with("upgrade", "--install", node.name(), chart, "--reset-values", "--wait", "--timeout=3m");
        var policy = pool.client().resources(GpuNodePolicy.class).withName(node.name());
        pool.afterwards(policy::delete);

        assertThat(upgrade.refusal("--set=device=10de:ffff")).contains("Failed").doesNotContain("deadline");
        assertThat(ArgoCd.health(policy.require()).message()).startsWith("NoGpuMatched");
        node.await(Reason.NO_GPU_MATCHED);

        // The typo is fixed, so the previous generation's status must not end this wait.
        assertThat(upgrade.refusal("--set=suspend=true", "--timeout=5s")).contains("deadline");
        eventually(() -> assertThat(ArgoCd.health(policy.require()).status()).isEqualTo("Suspended"));

        assertThat(upgrade.refusal("--set=hostDriver=Refuse"))
                .contains("Failed")
                .doesNotContain("deadline");
        assertThat(ArgoCd.health(policy.require()).status()).isEqualTo("Degraded");
        node.assertUntouched();

        upgrade.run();

        node.assertAllOnVfio();
        assertThat(ArgoCd.health(policy.require()).status()).isEqualTo("Healthy");
        assertThat(ArgoCd.health(node.gpuNode()).status()).isEqualTo("Healthy");
    }

    /** Argo CD shows a permanent difference for anything that the API server drops, such as a column's {@code priority: 0}. */
    @ParameterizedTest
    @ValueSource(strings = {"gpunodepolicies", "gpunodes"})
    void theApiServerKeepsAllThatACrdSays(String plural, NodePool pool) throws IOException {
        var json = pool.client().getKubernetesSerialization();
        var written =
                json.unmarshal(Files.readString(Tools.SOURCE.resolve("crds/" + plural + ".yaml")), JsonNode.class);
        var stored = json.unmarshal(
                pool.client().raw("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/" + plural + ".gpunode.dev"),
                JsonNode.class);

        assertThat(dropped("", written, stored)).isEmpty();
    }

    private static Stream<String> dropped(String path, JsonNode written, JsonNode stored) {
        if (stored.isMissingNode()) {
            return Stream.of(path);
        }
        return written.isArray()
                ? IntStream.range(0, written.size())
                        .boxed()
                        .flatMap(i -> dropped(path + "/" + i, written.get(i), stored.path(i)))
                : written.propertyStream()
                        .flatMap(field ->
                                dropped(path + "/" + field.getKey(), field.getValue(), stored.path(field.getKey())));
    }
}
