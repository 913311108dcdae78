package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Health;
import java.nio.charset.StandardCharsets;
import org.junit.jupiter.api.Test;

class PolicyValuesTest {
    private static GpuNodePolicySpec spec(String yaml) {
        var head =
                "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec:\n  workload: Container\n";
        return PolicyFile.parse((head + yaml.indent(2)).getBytes(StandardCharsets.UTF_8))
                .getSpec();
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
