package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SelectorTest {
    private static List<JsonNode> file(String selector) {
        var text =
                "{apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: p}, spec: {workload: Container, nodeSelector: "
                        + selector + "}}";
        return YamlDocuments.objects(PlainText.of(text.getBytes(StandardCharsets.UTF_8)));
    }

    private static GpuNodePolicy parse(String selector, GpuNodePolicy stored) {
        return PolicyFile.parseAll(file(selector), name -> Optional.ofNullable(stored))
                .get(0);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{}",
                "{matchLabels: {}}",
                "{matchLabels: {pool: }}",
                "{matchExpressions: []}",
                "{allNodes: false}"
            })
    void anEmptySelectorIsRefusedInANewPolicyAndInAnEdit(String selector) {
        var stored = parse("{matchLabels: {pool: a}}", null);

        assertThatThrownBy(() -> parse(selector, null)).hasMessageContainingAll("spec.nodeSelector", "allNodes: true");
        assertThatThrownBy(() -> parse(selector, stored)).hasMessageContaining("allNodes: true");
    }

    @Test
    void allNodesExcludesLabels() {
        assertThatThrownBy(() -> parse("{allNodes: true, matchLabels: {pool: a}}", null))
                .hasMessageStartingWith("spec.nodeSelector.allNodes");
    }

    @Test
    void aSelectorThatWasStoredEmptyKeepsItsMeaningAndItsRevision() {
        var stored = parse("{allNodes: true}", null);
        var revision = stored.revision();
        var spec = CanonicalJson.tree(stored.getSpec());
        ((ObjectNode) spec.path("nodeSelector")).remove("allNodes");
        stored.setSpec(CanonicalJson.parse(spec, GpuNodePolicySpec.class));

        var edited = parse("{}", stored);

        assertThat(edited.getSpec().nodeSelector().selects(Map.of())).isTrue();
        assertThat(edited.revision()).isEqualTo(revision);
    }

    @ParameterizedTest
    @CsvSource({
        "In,x,true",
        "In,z,false",
        "In,,false",
        "NotIn,x,false",
        "NotIn,,true",
        "Exists,z,true",
        "Exists,,false",
        "DoesNotExist,,true"
    })
    void selectsAsKubernetesDoes(String operator, String value, boolean selected) {
        var values = operator.endsWith("In") ? ", values: [x]" : "";
        var selector = parse("{matchExpressions: [{key: a, operator: " + operator + values + "}]}", null)
                .getSpec()
                .nodeSelector();
        assertThat(selector.selects(value == null ? Map.of() : Map.of("a", value)))
                .isEqualTo(selected);
    }
}
