package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.TestNode;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class PolicyLossTest {
    private final TestNode node = new TestNode("n", TestNode.policy("1"));
    private final TestOperator operator = new TestOperator(node);

    @BeforeEach
    void applyThePolicy() {
        var applied = TestNode.target(node.spec.assignment());
        node.report = report -> report.applied(applied);
    }

    @Test
    void aNodeThatFallsToAnotherPolicyWaitsTwoMinutes() {
        node.policy = TestNode.policy("q", "workload: Container");
        var until = operator.reconcile();
        assertThat(until).isEqualTo(TestNode.NOW.plusSeconds(120));
        assertThat(operator.ready()).contains("PolicyLost", "lost policy p");

        operator.now = until;
        operator.reconcile();
        assertThat(node.spec.deferral()).isNull();
    }

    @Test
    void theWaitEndsWhenThePolicyComesBack() {
        node.policy = null;
        operator.reconcile();
        assertThat(node.spec.deferral().followsLoss()).isTrue();

        node.policy = TestNode.policy("1");
        operator.reconcile();
        assertThat(node.spec.deferral()).isNull();
    }

    @Test
    void aPolicyOfHigherPriorityTakesOverAtOnce() {
        node.otherPolicies = List.of(TestNode.policy("q", "workload: Container, priority: 5"));
        operator.reconcile();
        assertThat(node.spec.policy()).isEqualTo("q");
        assertThat(node.spec.deferral()).isNull();
    }

    @Test
    void aConflictThatEndsWithTheLossOfThePolicyAlsoWaits() {
        node.otherPolicies = List.of(TestNode.policy("q", "workload: Container"));
        operator.reconcile();
        node.policy = null;
        operator.reconcile();
        assertThat(operator.ready()).startsWith("PolicyLost");
    }
}
