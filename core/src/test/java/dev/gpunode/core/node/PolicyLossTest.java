package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import java.util.List;
import java.util.Set;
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
    void applyingTheOtherPolicyWithoutAGrantDoesNotEndTheWait() {
        var other = TestNode.policy("q", "workload: Container, priority: -1");
        node.policy = other;
        operator.reconcile();
        var applied = TestNode.target(node.spec.assignment());
        node.report = report -> report.applied(applied);

        assertThat(operator.reconcile()).isEqualTo(TestNode.NOW.plusSeconds(120));
        assertThat(node.spec.deferral().followsLoss()).isTrue();

        node.policy = TestNode.policy("1");
        node.otherPolicies = List.of(other);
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

    @Test
    void aGpuNodeThatIsNewerThanTheAppliedTargetWaitsFromItsCreation() {
        node.policy = TestNode.policy("q", "workload: Container");
        node.spec = GpuNodeSpec.assigned("q", Assignment.of("q", node.policy.getSpec()));
        node.createdAt = TestNode.NOW.minusSeconds(20);
        var fleet = FleetSummary.of(List.of(node.member()));
        assertThat(TestNode.schedule(node.policy, fleet, Set.of(), TestNode.NOW).granted())
                .isEmpty();
        assertThat(TestNode.schedule(node.policy, fleet, Set.of(), TestNode.NOW.plusSeconds(100))
                        .granted())
                .hasSize(1);

        assertThat(operator.reconcile()).isEqualTo(TestNode.NOW.plusSeconds(100));
        assertThat(operator.ready()).contains("PolicyLost", "lost policy p");
    }
}
