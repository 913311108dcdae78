package dev.gpunode.core.prepare;

import static dev.gpunode.core.TestNode.NOW;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StartingPodTest {
    private static final ImagePulls PULLING = new ImagePulls(Timespan.parse("20m"), NOW);

    private static StartingPod pod(String node, String phase, String state) {
        return StartingPod.of(
                        new KubernetesSerialization().unmarshal("""
                metadata: {name: pull, uid: u, creationTimestamp: "%s", labels: {app.kubernetes.io/name: gpunode-pull}}
                spec: {nodeName: %s, containers: [{name: c, image: "driver:1"}]}
                status: {phase: %s, containerStatuses: [{name: c, state: %s}]}
                """.formatted(NOW, node, phase, state), Pod.class))
                .orElseThrow();
    }

    private static StartingPod waiting(String reason, String message) {
        return pod("n", "Pending", "{waiting: {reason: %s, message: '%s'}}".formatted(reason, message));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            Succeeded | {terminated: {reason: Completed}}              |
            Failed    | {terminated: {reason: StartError}}             |
            Pending   | {waiting: {reason: CreateContainerError}}      |
            Pending   | {waiting: {reason: ContainerCreating}}         | PREPARING
            Pending   | {}                                             | PREPARING
            Pending   | {waiting: {reason: ErrImagePull}}              | IMAGE_PULL_FAILED
            Pending   | {waiting: {reason: InvalidImageName}}          | IMAGE_PULL_FAILED
            Pending   | {waiting: {reason: CreateContainerConfigError}} | OPERAND_REJECTED
            Failed    | {terminated: {reason: ContainerStatusUnknown}} | OPERAND_REJECTED
            """)
    void aPullIsJudgedByItsContainerAndNotByItsExitStatus(String phase, String state, Reason expected) {
        assertThat(PULLING.findingOf(pod("n", phase, state)).map(StatusReason::reason))
                .isEqualTo(Optional.ofNullable(expected));
    }

    @Test
    void theRegistrysWordsOutlastTheBackOffUntilTheErrorChanges() {
        var first = waiting("ErrImagePull", "read tcp 10.0.0.1:40312: reset");

        assertThat(waiting("ImagePullBackOff", "Back-off pulling image \"driver:1\"")
                        .after(first))
                .isEqualTo(first);
        assertThat(waiting(
                                "ImagePullBackOff",
                                "Back-off pulling image \"driver:1\": ErrImagePull: read tcp 10.0.0.1:40312: reset")
                        .after(first))
                .isEqualTo(first);
        assertThat(waiting("ErrImagePull", "read tcp 10.0.0.1:51000: reset").after(first))
                .isEqualTo(first);
        assertThat(waiting("ErrImagePull", "unauthorized")
                        .after(first)
                        .finding()
                        .orElseThrow()
                        .message())
                .contains("unauthorized");
        assertThat(pod("n", "Succeeded", "{terminated: {}}").after(first).finding())
                .isEmpty();
    }

    @Test
    void aPullThatNeverEndsFailsAtItsDeadline() {
        var late = new ImagePulls(PULLING.timeout(), NOW.plusSeconds(1200));

        assertThat(late.findingOf(waiting("ContainerCreating", "")).map(StatusReason::reason))
                .contains(Reason.IMAGE_PULL_FAILED);
    }

    @Test
    void onlyAFewNodesTryAnImageThatNoNodeHas() {
        var failing = Stream.of("a", "b", "c")
                .map(node -> pod(node, "Pending", "{waiting: {reason: ErrImagePull, message: not found}}"))
                .toList();

        assertThat(PULLING.tooManyFailing("d", List.of("driver:1"), failing, image -> false)
                        .orElseThrow()
                        .message())
                .contains("Node d", "not found");
        assertThat(PULLING.tooManyFailing("d", List.of("driver:1"), failing.subList(0, 2), image -> false))
                .isEmpty();
        assertThat(PULLING.tooManyFailing("d", List.of("driver:1"), failing, image -> true))
                .isEmpty();
        assertThat(PULLING.tooManyFailing("d", List.of("driver:2"), failing, image -> false))
                .isEmpty();
    }
}
