package dev.gpunode.lab.simulator.kubelet;

import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PodConfigTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
   env: [{name: A, valueFrom: {secretKeyRef: {name: other, key: a}}}]                 | secret "other" not found
   env: [{name: A, valueFrom: {secretKeyRef: {name: site, key: b}}}]                  | couldn't find key b in Secret ns/site
   env: [{name: A, valueFrom: {configMapKeyRef: {name: site, key: b}}}]               | couldn't find key b in ConfigMap ns/site
   envFrom: [{configMapRef: {name: other}}]                                           | configmap "other" not found
   env: [{name: A, valueFrom: {secretKeyRef: {name: other, key: a, optional: true}}}] |
   envFrom: [{secretRef: {name: site}}]                                               |
   """)
    void aVariableWhoseSourceIsMissingIsAnError(String variables, String error) {
        var config = of("containers: [{name: main, " + variables + "}]");

        assertThat(config.errorOf(config.pod().getContainers().get(0)).orElse(null))
                .isEqualTo(error);
    }

    @Test
    void eachSubPathMountsOneProjectedFile() {
        var config = of("""
    containers:
      - name: main
        volumeMounts:
          - {name: files, subPath: one, mountPath: /etc/one}
          - {name: files, subPath: two, mountPath: /etc/two}
          - {name: files, subPath: absent, mountPath: /etc/absent}
    volumes:
      - name: files
        projected:
          sources:
            - configMap: {name: site, items: [{key: a, path: one}]}
            - downwardAPI: {items: [{path: two, fieldRef: {fieldPath: "metadata.annotations['note']"}}]}
            - secret: {name: other, optional: true, items: [{key: a, path: absent}]}
    """);

        assertThat(config.canMountVolumes()).isTrue();
        assertThat(config.filesOf(config.pod().getContainers().get(0)))
                .isEqualTo(Map.of("/etc/one", "stored", "/etc/two", "annotated"));
    }

    @Test
    void aVolumeWhoseKeyIsMissingCannotBeMounted() {
        var config = of(
                "volumes: [{name: files, projected: {sources: [{configMap: {name: site, items: [{key: b, path: b}]}}]}}]");

        assertThat(config.canMountVolumes()).isFalse();
    }

    private static PodConfig of(String yaml) {
        var pod = new KubernetesSerialization().unmarshal(yaml, PodSpec.class);
        return new PodConfig(pod, Map.of("note", "annotated"), "node", new FixedConfigSource(Map.of("a", "stored")));
    }
}
