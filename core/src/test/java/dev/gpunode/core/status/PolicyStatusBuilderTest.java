package dev.gpunode.core.status;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PolicyStatusBuilderTest {
    private final GpuNodePolicy policy = TestNode.policy("1");

    private TestNode node(String name, Reason reason) {
        var node = new TestNode(name, policy);
        node.converged = reason == Reason.CONVERGED;
        node.conditions =
                new Conditions(List.of(), 1, TestNode.NOW).from(StatusReason.of(reason, "About " + name + "."));
        return node;
    }

    private List<Condition> conditions(TestNode... nodes) {
        return new PolicyStatusBuilder(
                        policy, Stream.of(nodes).map(TestNode::member).toList())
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
        node.spec =
                new GpuNodeSpec("p", new Assignment("p", "earlier", now.target(), now.transitionTimeout()), null, null);
        assertThat(conditions(node).get(0).isTrue()).isFalse();
    }

    @Test
    void isNotStalledByADeviceIdThatHasBeenCorrected() {
        var node = node("a", Reason.NO_GPU_MATCHED);
        assertThat(Condition.find(conditions(node), Condition.STALLED)).get().matches(Condition::isTrue);

        node.spec = new GpuNodeSpec("p", null, null, null);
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
        node.spec = node.spec.withGrant(node.spec.grant().asCleared(TestNode.NOW));
        assertThat(conditions(node)).isEqualTo(requesting);
    }

    @Test
    void isNotReadyWithNoNode() {
        assertThat(conditions().get(0))
                .extracting(Condition::status, Condition::reason)
                .containsExactly("False", "NoNodeSelected");
    }
}
