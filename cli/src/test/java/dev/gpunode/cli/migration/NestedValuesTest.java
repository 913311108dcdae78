package dev.gpunode.cli.migration;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.YamlDocuments;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** In the inputs, RIGHT stands for the values that must be read, WRONG for others, and ++ separates files. */
class NestedValuesTest {
    private static final String RIGHT = "{toolkit: {enabled: false}, driver: {version: 580.126.20}}";
    private static final String WRONG = "{toolkit: {enabled: true}, driver: {version: 1.2.3}}";

    private static ImportResult imported(@Nullable String key, String files) {
        var inputs = new ImportInputs(key);
        Stream.of(files.replace("RIGHT", RIGHT).replace("WRONG", WRONG).split("\\+\\+", -1))
                .forEach(text -> inputs.add(YamlDocuments.objects(text.strip())));
        return PolicyImporter.run(inputs, new PolicyImporter.Options("i", Map.of("gpus", "yes"), false, "gpus", null));
    }

    private static void assertRight(ImportResult result) {
        assertThat(result.yaml()).isEqualTo(imported(null, RIGHT).yaml()).contains("source: Host");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{gpu-operator: {gpu-operator: RIGHT}}",
                "{gpu-operator: {enabled: true, values: RIGHT}}",
                "{gpu: {operator: RIGHT}}",
                "{nfd: {enabled: true}, network-operator: WRONG, nvidiaGpuOperator: RIGHT}",
                "{kind: Package, spec: {components: {gpu-operator: {values: {gpu-operator: RIGHT}}, csi: {values: WRONG}}}}",
                "{kind: Package, spec: {components: {gpu-operator: {values: RIGHT}}}}",
                """
                {kind: HelmRelease, metadata: {name: a}, spec: {chart: {spec: {chart: gpu-operator}}, values: RIGHT}} ++
                {kind: HelmRelease, metadata: {name: b}, spec: {chart: {spec: {chart: network-operator}}, values: WRONG}}""",
                """
                {kind: HelmRelease, metadata: {name: a}, spec: {values: RIGHT}} ++
                {kind: HelmRelease, metadata: {name: a}, spec: {chartRef: {name: gpu-operator}, values: WRONG}}""",
                """
                {kind: HelmRelease, spec: {values: {toolkit: {enabled: false}},
                  valuesFrom: [{kind: ConfigMap, name: z}, {kind: ConfigMap, name: a, valuesKey: values-prod.yaml}]}} ++
                {kind: ConfigMap, metadata: {name: a}, data: {values-prod.yaml: "driver: {version: 580.126.20}"}} ++
                {kind: ConfigMap, metadata: {name: z}, data: {values.yaml: "WRONG"}}""",
                "{kind: Application, spec: {source: {chart: gpu-operator, helm: {values: 'WRONG', valuesObject: RIGHT}}}}",
                """
                {kind: Application, status: {history: [{source: {helm: {values: 'WRONG'}}}]},
                  spec: {sources: [{ref: git}, {chart: gpu-operator, helm: {values: 'WRONG', parameters:
                    [{name: toolkit.enabled, value: 'false'}, {name: driver.version, value: 580.126.20}]}}]}}""",
                "{kind: Application, spec: {source: {chart: gpu-operator, helm: {valueFiles: [v.yaml], values: 'RIGHT'}}}} ++ WRONG",
                """
                {kind: HelmChartConfig, metadata: {name: a}, spec: {valuesContent: 'WRONG', values: {driver: {version: 580.126.20}}}} ++
                {kind: HelmChart, metadata: {name: a}, spec: {chart: gpu-operator, valuesContent: 'WRONG', set: {toolkit.enabled: 'false'}}}"""
            })
    void findsTheValuesThatTheChartGets(String files) {
        var result = imported(null, files);

        assertRight(result);
        assertThat(result.isComplete()).as(result.notes().toString()).isTrue();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            .                         | {toolkit: {enabled: false}, driver: {version: 580.126.20}, gpu-operator: WRONG}
            gpu-operator              | {toolkit: {enabled: true}, gpu-operator: RIGHT}
            gpu-operator.gpu-operator | {gpu-operator: {toolkit: {enabled: true}, gpu-operator: RIGHT}}
            nvidia                    | {gpu-operator: {enabled: true}, nvidia: RIGHT}
            nvidia                    | {driver: {version: csi}, nvidia: RIGHT}
            prod.gpu-operator         | {prod: {gpu-operator: RIGHT}, test: {gpu-operator: WRONG}}
            HelmRelease/a             | {kind: HelmRelease, metadata: {name: a}, spec: {values: RIGHT}} ++ {kind: HelmRelease, metadata: {name: b}, spec: {values: WRONG}}
            HelmRelease/a.spec.values | {kind: HelmRelease, metadata: {name: a}, spec: {values: {gpus: RIGHT}}} ++ {kind: HelmRelease, metadata: {name: b}, spec: {values: WRONG}}
            """)
    void namesAnAmbiguityThatKeyResolves(String key, String files) {
        assertThatThrownBy(() -> imported(null, files))
                .isInstanceOf(BadInputException.class)
                .hasMessageContainingAll(key, "name one with --key");
        assertRight(imported(key, files));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            Secret/more    | {kind: HelmRelease, spec: {values: RIGHT, valuesFrom: [{kind: Secret, name: more}]}}
            ConfigMap/more | {kind: HelmRelease, spec: {values: RIGHT, valuesFrom: [{kind: ConfigMap, name: more}]}}
            prod.yaml      | {kind: Application, spec: {source: {helm: {values: RIGHT, valueFiles: [prod.yaml]}}}}
            Secret/more    | {kind: HelmChart, spec: {valuesContent: 'RIGHT', valuesSecrets: [{name: more}]}}
            """)
    void valuesThatAreKeptElsewhereAreNamedAsLost(String source, String files) {
        var result = imported(null, files);

        assertRight(result);
        assertThat(result.notes())
                .filteredOn(note -> note.kind() == Note.Kind.LOST)
                .singleElement()
                .matches(note -> note.text().contains(source));
    }

    @Test
    void aPostRendererIsLostUnlessItPatchesOnlyTheControllers() {
        var release =
                "{kind: HelmRelease, spec: {values: RIGHT, postRenderers: [{kustomize: {patches: [{target: {kind: %s}}]}}]}}";

        assertThat(imported(null, release.formatted("Deployment")).isComplete()).isTrue();
        assertThat(imported(null, release.formatted("ClusterPolicy")).isComplete())
                .isFalse();
    }

    @Test
    void whatIsTakenForAnotherChartsIsNamed() {
        assertThat(imported(null, "{gpu-operator: RIGHT, other: WRONG}").notes())
                .anyMatch(note -> note.setting().equals("other") && note.text().contains("--key"));
    }

    @Test
    void aKeyThatMatchesNothingIsRefused() {
        for (var files : new String[] {"{gpus: RIGHT}", "{kind: HelmRelease, spec: {values: RIGHT}}"}) {
            assertThatThrownBy(() -> imported("typo", files)).hasMessageContaining("--key typo");
        }
    }

    @Test
    void aParameterCanSetAnItemOfAList() {
        var result = imported(null, """
                {kind: HelmChart, spec: {valuesContent: "toolkit: {env: [{name: A, value: a}]}",
                  set: {"toolkit.env[1].name": CONTAINERD_SOCKET, "toolkit.env[1].value": /run/k3s.sock}}}""");

        assertThat(result.yaml()).contains("containerdSocket: /run/k3s.sock", "name: A");
    }
}
