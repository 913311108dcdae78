package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.core.status.ReadyConditions;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NodeReasonsTest {
    private static TestNode node(String rollout, Reason reason) {
        var node = new TestNode("n", TestNode.policy("1, " + rollout)).publishing(reason);
        node.policy.setStatus(
                new PolicyStatusBuilder(node.policy, FleetSummary.of(List.of(node.member()))).status(TestNode.NOW));
        return node;
    }

    private static StatusReason reasonOf(TestNode node) {
        return NodeReasons.current(node.member(), List.of(TestPods.job("bare", Protection.BARE_PODS)), TestNode.NOW);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            suspend: true                             | SUSPENDED                    | spec.rollout.suspend         | false
            windows: [{start: "02:00", duration: 1h}] | OUTSIDE_WINDOW               | spec.rollout.windows         |
            pods: Evict                               | DRAIN_BLOCKED                | spec.rollout.alsoEvict       |
            pods: Wait                                | DRAIN_BLOCKED                | spec.rollout.pods            |
            pods: Evict                               | WAITING_FOR_VIRTUAL_MACHINES | spec.rollout.virtualMachines | Shutdown
            pods: Evict                               | WAITING_FOR_BUDGET           | spec.rollout.maxUnavailable  |
            pods: Evict                               | NO_GPU_MATCHED               | spec.gpus                    |
            pods: Evict                               | IMAGE_PULL_FAILED            | spec                         |
            pods: Evict                               | NOT_PERMITTED                | spec.kubevirt.permitDevices  | true
            """)
    void addsTheRemedyThatTheConditionCannotHold(String rollout, Reason reason, String field, String value) {
        assertThat(reasonOf(node(rollout, reason)))
                .isEqualTo(StatusReason.of(reason, "About n.", new Remedy(field, value, null)));
    }

    @Test
    void aHoldIsNotRemediedInThePolicy() {
        var node = node("suspend: false", Reason.SUSPENDED);
        node.annotations.put(WellKnownKeys.HOLD, "true");
        assertThat(reasonOf(node).remedies()).isEmpty();
    }

    @Test
    void takesTheRemediesOfTheAgentsBlockers() {
        var node = node("suspend: false", Reason.CONSOLE_GPU);
        var remedy = Remedy.set("spec.passthrough.consoleGpu", "TakeOver");
        node.report = report -> report.blockers(List.of(StatusReason.of(Reason.CONSOLE_GPU, "", remedy)));
        assertThat(reasonOf(node).remedies()).containsExactly(remedy);
    }

    @Test
    void aConflictIsRemediedWithAPriority() {
        var node = node("suspend: false", Reason.POLICY_CONFLICT);
        node.otherPolicies = List.of(TestNode.policy("q", "workload: Container"));
        assertThat(reasonOf(node).remedies()).containsExactly(Remedy.edit("spec.priority"));
    }

    @Test
    void aReadyConditionIsOutdatedByAnEditOfThePolicy() {
        var node = node("suspend: false", Reason.CONVERGED);
        assertThat(reasonOf(node).reason()).isEqualTo(Reason.CONVERGED);
        assertThat(ReadyConditions.isReady(node.policy)).isTrue();

        node.policy.getMetadata().setGeneration(2L);
        assertThat(reasonOf(node).reason()).isEqualTo(Reason.TRANSITIONING);
        assertThat(ReadyConditions.isReady(node.policy)).isFalse();
    }

    @Test
    void aReadyConditionIsOutdatedByTheLossOfThePolicy() {
        var node = node("suspend: false", Reason.CONVERGED);
        node.policy = null;
        assertThat(NodeReasons.isReady(node.member())).isFalse();
    }

    @Test
    void aNodeWithoutAGpuNodeWaits() {
        var node = node("suspend: false", Reason.CONVERGED);
        node.hasGpuNode = false;
        assertThat(reasonOf(node).reason()).isEqualTo(Reason.WAITING_FOR_AGENT);
    }
}
