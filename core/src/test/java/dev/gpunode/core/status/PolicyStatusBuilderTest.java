package dev.gpunode.core.status;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.policy.RememberedRollout;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PolicyStatusBuilderTest {
    private final GpuNodePolicy policy = TestNode.policy("1");

    private TestNode node(String name, Reason reason) {
        return new TestNode(name, policy).publishing(reason);
    }

    private List<Condition> conditions(TestNode... nodes) {
        return new PolicyStatusBuilder(
                        policy,
                        FleetSummary.of(Stream.of(nodes).map(TestNode::member).toList()))
                .status(TestNode.NOW)
                .conditions();
    }

    @Test
    void leadsWithWhatNeedsAnAdminAndNamesThreeNodesForEachReason() {
        var nodes = Stream.concat(
                Stream.of("a", "b", "c", "d", "e").map(name -> node(name, Reason.WAITING_FOR_BUDGET)),
                Stream.of(node("z", Reason.NO_IOMMU)));
        var conditions = conditions(nodes.toArray(TestNode[]::new));
        assertThat(conditions)
                .extracting(Condition::type, Condition::status)
                .containsExactly(tuple("Ready", "False"), tuple("Reconciling", "False"), tuple("Stalled", "True"));
        assertThat(conditions.get(0).message())
                .containsSubsequence("0 of 6", "NoIommu on z: About z.", "WaitingForBudget on a, b, c and 2 more");
    }

    @Test
    void doesNotTakeReadyAtAnEarlierRevisionForReady() {
        var node = node("a", Reason.CONVERGED);
        assertThat(conditions(node).get(0).isTrue()).isTrue();
        var now = node.spec.assignment();
        node.spec = GpuNodeSpec.assigned("p", now.at("earlier", now.target()));
        assertThat(conditions(node).get(0).isTrue()).isFalse();
    }

    @Test
    void isNotStalledByADeviceIdThatHasBeenCorrected() {
        var node = node("a", Reason.NO_GPU_MATCHED);
        assertThat(Condition.find(conditions(node), Condition.STALLED)).get().matches(Condition::isTrue);

        node.spec = GpuNodeSpec.assigned("p", null);
        node.converged = true;

        assertThat(Condition.find(conditions(node), Condition.RECONCILING))
                .get()
                .matches(Condition::isTrue);
    }

    @Test
    void theStagesOfAChangeReadAlikeButADrainIsRepeated() {
        var node = node("a", Reason.TRANSITIONING);
        var requesting = conditions(node);
        assertThat(conditions(node.granted()).get(0).message()).contains("About a.");
        node.spec = node.spec.withGrant(
                node.spec.grant().asCleared(node.spec.grant().scope(), TestNode.NOW));
        assertThat(conditions(node)).isEqualTo(requesting);
    }

    @Test
    void isNotReadyWithNoNode() {
        assertThat(conditions().get(0))
                .extracting(Condition::status, Condition::reason)
                .containsExactly("False", "NoNodeSelected");
    }

    @Test
    void countsGroupedReadyNodesAndListsTheWaitingOnes() {
        var ready = node("a", Reason.CONVERGED);
        ready.updated = true;
        var failed = node("c", Reason.TRANSITION_FAILED);
        failed.failed = true;
        var nodes = Stream.of(ready, node("b", Reason.SUSPENDED), failed, node("d", Reason.TRANSITIONING));
        var status = new PolicyStatusBuilder(
                        policy, new FleetSummary(nodes.map(TestNode::member).toList(), Map.of("a", 6)))
                .status(TestNode.NOW);
        assertThat(List.of(
                        status.nodes(),
                        status.readyNodes(),
                        status.updatedNodes(),
                        status.waitingNodes(),
                        status.failedNodes()))
                .containsExactly(10, 7, 7, 1, 1);
        assertThat(status.waiting())
                .containsExactly(new GpuNodePolicyStatus.WaitingNode("b", Reason.SUSPENDED, TestNode.NOW));
    }

    @Test
    void namesAFailedNodeThatWasDeleted() {
        var memory = new RolloutMemory("ns", RememberedRollout.targetOf(policy.getSpec()), List.of("gone"), null);
        policy.setStatus(policy.getStatus().with(memory));
        assertThat(conditions(node("a", Reason.ROLLOUT_HALTED)).get(0).message())
                .contains("It failed on gone", "retry policy/p");
    }

    @Test
    void aProblemOfThePolicyOverridesItsNodes() {
        var builder = new PolicyStatusBuilder(
                policy, FleetSummary.of(List.of(node("a", Reason.CONVERGED).member())));
        var status = builder.stalledBy(StatusReason.of(Reason.RETRYING, "Refused."), TestNode.NOW);
        assertThat(status.conditions().get(0).message()).isEqualTo("Refused.");
        assertThat(status.readyNodes()).isEqualTo(1);
    }

    @Test
    void reportsNodesThatRunAnOlderTemplate() {
        var node = node("a", Reason.CONVERGED);
        var old = TestNode.target(node.spec.assignment())
                .withTemplates(Map.of(OperandKind.SANDBOX_DEVICE_PLUGIN.toString(), 0));
        node.report = report -> report.applied(old);
        var conditions = conditions(node);
        assertThat(conditions.get(0).isTrue()).isTrue();
        assertThat(Condition.find(conditions, WaitingTemplates.UP_TO_DATE)
                        .orElseThrow()
                        .message())
                .contains("1 node", "rollout restart p", "evicts no pod");
    }
}
