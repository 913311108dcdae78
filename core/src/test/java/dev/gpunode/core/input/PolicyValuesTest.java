package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Health;
import dev.gpunode.api.policy.Timespan;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PolicyValuesTest {
    private static GpuNodePolicySpec spec(String yaml) {
        var head =
                "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec:\n  workload: Container\n";
        return PolicyFile.parse((head + yaml.indent(2)).getBytes(StandardCharsets.UTF_8))
                .getSpec();
    }

    @ParameterizedTest
    @CsvSource({"90s,1m30s", "1h30m,1h30m", "1.5h,1h30m", "20m,20m"})
    void normalisesDurations(String written, String stored) {
        assertThat(Timespan.parse(written)).hasToString(stored);
    }

    @ParameterizedTest
    @ValueSource(strings = {"30", "0s", "-5m", "1d", "5 minutes", "0.5s"})
    void refusesBadDurations(String text) {
        assertThatThrownBy(() -> Timespan.parse(text)).hasMessageContaining("such as 90s");
    }

    @ParameterizedTest
    @CsvSource({"25%,10,2", "1%,10,1", "100%,7,7"})
    void roundsAPercentageDownButNotToZero(String budget, int nodes, long allowed) {
        assertThat(Budget.parse(budget).outOf(nodes)).isEqualTo(allowed);
    }

    @Test
    void revisionIgnoresRolloutKeyOrderAndSpelling() {
        var one = spec("""
                nodeSelector: {matchLabels: {a: x, b: z}}
                gpus: [{match: {addresses: ["0000:3b:00.0"]}, workload: Passthrough}]
                rollout: {maxUnavailable: 1}
                """);
        var same = spec("""
                nodeSelector: {matchLabels: {b: z, a: x}}
                gpus: [{match: {addresses: ["3B:00.0"]}, workload: Passthrough}]
                rollout: {maxUnavailable: 50%}
                """);
        var other = spec("nodeSelector: {matchLabels: {a: x, b: z}}");
        assertThat(one.revision()).isEqualTo(same.revision()).isNotEqualTo(other.revision());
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
        var selector = spec("nodeSelector: {matchExpressions: [{key: a, operator: " + operator
                        + (operator.endsWith("In") ? ", values: [x]}]}" : "}]}"))
                .nodeSelector();
        assertThat(selector.selects(value == null ? Map.of() : Map.of("a", value)))
                .isEqualTo(selected);
    }

    @Test
    void healthRebootsAndTheSoakAreNoPartOfTheRevision() {
        var plain = spec("nodeSelector: {allNodes: true}");
        var healing = spec("""
        nodeSelector: {allNodes: true}
        health: {action: Repair, xids: {"63": Reset}, maxRepairs: 3, maxUnhealthy: 5}
        rollout: {reboots: Allowed, soak: 1h}
        """);

        assertThat(healing.revision()).isEqualTo(plain.revision());
        assertThat(Assignment.of("p", healing)).isEqualTo(Assignment.of("p", plain));
    }

    @Test
    void anEmptyHealthBlockHasTheDefaults() {
        assertThat(spec("nodeSelector: {allNodes: true}\nhealth: {}").health()).isEqualTo(Health.DEFAULT);
    }
}
