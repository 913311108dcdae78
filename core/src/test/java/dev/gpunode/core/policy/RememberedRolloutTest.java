package dev.gpunode.core.policy;

import static dev.gpunode.core.TestTargets.policy;
import static dev.gpunode.core.TestTargets.spec;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.api.policy.RolloutMemory;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RememberedRolloutTest {
    private static GpuNodePolicy afterAFailure(String edit) {
        var memory = new RolloutMemory("ns", RememberedRollout.targetOf(spec("priority: 0")), List.of("gpu-1"), "good");
        return policy(edit).with(GpuNodePolicyStatus.UNSEEN.with(memory));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            priority: 1                       | true
            startupTaint: a                   | true
            driver: {imagePullSecrets: [key]} | true
            driver: {version: 580.1.2}        | false
            workload: Passthrough             | false
            """)
    void aFailureCountsUntilTheHostsAreAskedForSomethingElse(String edit, boolean counts) {
        assertThat(RememberedRollout.failuresOf(afterAFailure(edit))).isEqualTo(counts ? List.of("gpu-1") : List.of());
        assertThat(RememberedRollout.lastGoodOf(afterAFailure(edit))).contains("good");
    }

    @Test
    void aFailureDoesNotHoldUpADeletedPolicy() {
        var policy = afterAFailure("priority: 0");
        policy.getMetadata().setDeletionTimestamp("2026-01-01T00:00:00Z");
        assertThat(RememberedRollout.failuresOf(policy)).isEmpty();
    }
}
