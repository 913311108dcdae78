package dev.gpunode.core.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicyMatchTest {
    /** Each policy is a letter for its name and a digit for its priority. A minus marks a deleted policy. */
    @ParameterizedTest
    @CsvSource({"a0, a, ''", "b1 a1, ab, ''", "a0 c2 b1, c, ab", "a5- b0, b, ''", "a5- b0-, a, b"})
    void theHighestPriorityWinsAndADeletedPolicyYields(String policies, String winners, String outranked) {
        var all = Stream.of(policies.split(" ")).map(text -> {
            var policy = TestNode.policy(text.substring(0, 1), "workload: Container, priority: " + text.charAt(1));
            return text.endsWith("-") ? TestNode.deleted(policy) : policy;
        });
        var match =
                PolicyMatch.of(TestNode.view("n", Map.of(), Map.of(), List.of(), "", true, "", Map.of()), all.toList());
        assertThat(match.winners().stream().map(GpuNodePolicy::name).collect(Collectors.joining()))
                .isEqualTo(winners);
        assertThat(String.join("", match.outranked())).isEqualTo(outranked);
        assertThat(match.conflict("n").isPresent()).isEqualTo(winners.length() > 1);
        assertThat(match.policy().isPresent()).isEqualTo(winners.length() == 1);
    }
}
