package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The verdicts that KubernetesReleasesIT sees from real API servers. */
class ManagedDriverTest {
    private static GpuNodePolicy parse(String settings, @Nullable GpuNodePolicy stored) {
        var text = "{apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: p},"
                + " spec: {nodeSelector: {allNodes: true}, workload: Container, " + settings + "}}";
        return PolicyFile.parseAll(YamlDocuments.objects(text), name -> Optional.ofNullable(stored))
                .get(0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"driver", "vgpuManager"})
    void needsAVersionUnlessThePolicyIsStoredWithoutOne(String field) {
        var unversioned = field + ": {source: Managed, image: example.com/other}";
        var stored = parse(field + ": {source: Managed, image: example.com/driver, version: v1}", null);

        assertThatThrownBy(() -> parse(unversioned, null)).hasMessageContainingAll("spec." + field, "a version; set");
        assertThatThrownBy(() -> parse(unversioned, stored)).hasMessageContaining("a version; set");

        var json = new ObjectMapper();
        ObjectNode spec = json.valueToTree(stored.getSpec());
        spec.withObjectProperty(field).remove("version");
        stored.setSpec(json.convertValue(spec, GpuNodePolicySpec.class));
        assertThat(parse(unversioned, stored).name()).isEqualTo("p");
    }

    @Test
    void aVersionMayNotEndInALineBreak() {
        assertThatThrownBy(() -> parse("driver: {version: \"580.126.20\\n\"}", null))
                .hasMessageContaining("spec.driver.version");
    }
}
