package dev.gpunode.core.policy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestTargets;
import dev.gpunode.core.rollout.RolloutGate;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How the contents of ConfigMaps become part of a revision. */
class ConfigMapDigestTest {
    private static final String CERTIFICATES = "driver: {certificates: {configMap: files}}";

    private final Map<String, Map<String, String>> configMaps =
            new HashMap<>(Map.of("files", Map.of("a.crt", "A", "b.crt", "B")));

    private GpuNodePolicy resolved(String settings) {
        var policy = TestTargets.policy(settings);
        var copies = ConfigMapReferences.in(policy.getSpec().target().software()).stream()
                .map(reference -> ConfigMapDigest.copyFor(reference, digest(reference.name()), "ns"));
        return policy.with(policy.getStatus().with(null, copies.toList()));
    }

    private ConfigMapDigest digest(String name) {
        var configMap = new ConfigMapBuilder()
                .withNewMetadata()
                .withName(name)
                .endMetadata()
                .withData(configMaps.get(name));
        return configMaps.containsKey(name) ? ConfigMapDigest.of(configMap.build()) : null;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            driver: {certificates: {configMap: files}}                                                         | true
            driver: {repositories: {configMap: files, keys: [a.crt]}}                                          | false
            metricsExporter: {source: Managed, counters: {configMap: files, keys: [b.crt]}}                    | true
            toolkit: {envFrom: [{configMapRef: {name: files}}]}                                                | true
            devicePlugin: {env: [{name: A, valueFrom: {configMapKeyRef: {name: files, key: b.crt}}}]}          | true
            devicePlugin: {env: [{name: A, valueFrom: {configMapKeyRef: {name: files, key: a.crt}}}]}          | false
            driver: {source: Host, certificates: {configMap: files}}                                           | false
            driver: {podLabels: {configMap: files}}                                                            | false
            """)
    void anEditStartsARevisionOnlyIfThePolicyUsesTheKey(String settings, boolean starts) {
        var before = resolved(settings);
        configMaps.put("files", Map.of("a.crt", "A", "b.crt", "edited"));

        assertThat(resolved(settings).isResolved()).isTrue();
        assertThat(!resolved(settings).revision().equals(before.revision())).isEqualTo(starts);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            driver: {certificates: {configMap: typo}}                        | ConfigMap ns/typo does not exist
            driver: {certificates: {configMap: files, keys: [c.crt]}}        | has no key c.crt. It has a.crt, b.crt
            driver: {certificates: {configMap: empty}}                       | has 0 keys
            metricsExporter: {source: Managed, counters: {configMap: files}} | has no key dcgm-metrics.csv
            driver: {envFrom: [{configMapRef: {name: typo}}]}                | ConfigMap ns/typo does not exist
            """)
    void whatIsMissingIsNamedAndClosesTheGate(String settings, String words) {
        configMaps.put("empty", Map.of());
        var policy = resolved(settings);

        assertThat(policy.isResolved()).isFalse();
        assertThat(ConfigMapDigest.problemOf(policy).orElseThrow().message()).contains(words);
        assertThat(RolloutGate.asPublished(policy).isClosed()).isTrue();
    }

    @Test
    void anOptionalConfigMapThatAppearsStartsARevision() {
        var settings = "driver: {envFrom: [{configMapRef: {name: later, optional: true}}]}";
        var before = resolved(settings);
        configMaps.put("later", Map.of("HTTPS_PROXY", "proxy"));

        assertThat(before.resolvedSpec()
                        .driver()
                        .envFrom()
                        .get(0)
                        .configMapRef()
                        .name())
                .startsWith(ConfigMapDigest.COPY_PREFIX);
        assertThat(resolved(settings).revision()).isNotEqualTo(before.revision());
    }

    @Test
    void aPolicyThatNamesACopyHasTheRevisionOfItsOrigin() {
        var policy = resolved(CERTIFICATES);
        var files = policy.resolvedSpec().driver().certificates();
        configMaps.put(files.configMap(), configMaps.get("files"));

        assertThat(files.keys()).containsExactly("a.crt", "b.crt");
        assertThat(resolved("driver: {certificates: {configMap: " + files.configMap() + ", keys: [a.crt, b.crt]}}")
                        .revision())
                .isEqualTo(policy.revision());
    }

    @Test
    void anEarlierRevisionNamesItsOwnConfigMapOnlyWhileThatIsUnchanged() {
        var earlier = resolved(CERTIFICATES);
        assertThat(ConfigMapReferences.unresolve(
                        earlier.resolvedSpec(), earlier.getStatus().configMaps()))
                .isEqualTo(earlier.getSpec());

        configMaps.put("files", Map.of("a.crt", "edited"));
        assertThat(ConfigMapReferences.unresolve(
                        earlier.resolvedSpec(),
                        resolved(CERTIFICATES).getStatus().configMaps()))
                .isEqualTo(earlier.resolvedSpec());
    }
}
