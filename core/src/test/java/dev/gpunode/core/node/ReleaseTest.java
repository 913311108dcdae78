package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.Phase;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class ReleaseTest {
    private final TestNode node = new TestNode("n", TestNode.policy("1")).granted();
    private final TestOperator operator = new TestOperator(node);

    private static Arguments when(Release.Cause cause, Consumer<ReleaseTest> event) {
        return arguments(cause, event);
    }

    static Stream<Arguments> events() {
        var used =
                new PastTransition("j1", "g1", "r", PastTransition.Outcome.SUCCEEDED, "boot", TestNode.NOW, null, null);
        var unreadable = StatusReason.of(Reason.HOST_UNREADABLE, "");
        return Stream.of(
                when(
                        Release.Cause.TRANSITION_ENDED,
                        test -> test.node.report = report -> report.history(List.of(used))),
                when(
                        Release.Cause.POLICY_CHANGED,
                        test -> test.node.policy = TestNode.policy("q", "workload: Passthrough")),
                when(Release.Cause.REQUEST_CHANGED, test -> test.node.converged = true),
                when(Release.Cause.GATE_CLOSED, test -> test.node.annotations.put(WellKnownKeys.HOLD, "true")),
                when(
                        Release.Cause.HOST_UNREADABLE,
                        test -> test.node.report = report -> report.blockers(List.of(unreadable))),
                when(Release.Cause.AGENT_DID_NOT_BEGIN, test -> test.operator.now = test.operator.now.plusSeconds(301)),
                when(Release.Cause.AGENT_UNAVAILABLE, test -> {
                    test.operator.agentReady = false;
                    test.operator.now = test.operator.reconcile().plusSeconds(1);
                }));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("events")
    void aDrainedNodeIsReleasedWithItsCause(Release.Cause cause, Consumer<ReleaseTest> event) {
        operator.reconcile();
        assertThat(node.member().phase()).isEqualTo(Phase.DRAINED);

        event.accept(this);
        operator.reconcile();
        assertThat(operator.patches).last().isEqualTo("release the node (" + cause + ")");
        assertThat(node.taints).isEmpty();
        assertThat(node.spec.grant()).isNull();
    }

    @Test
    void anAgentThatDidNotBeginWaitsTenMinutesForItsNextGrant() {
        operator.now = operator.reconcile().plusSeconds(1);
        operator.reconcile();
        assertThat(node.member().isDeferred(operator.now.plusSeconds(599))).isTrue();
        assertThat(node.member().isDeferred(operator.now.plusSeconds(600))).isFalse();
        assertThat(operator.ready()).contains("WaitingForAgent", "did not begin within 5 minutes");
    }

    @Test
    void aNodeIsNotTaintedWhileItsAgentIsNotReady() {
        operator.agentReady = false;
        operator.reconcile();
        assertThat(operator.patches).isEmpty();
        assertThat(node.spec.grant()).isNull();
    }

    @ParameterizedTest
    @CsvSource({"web, true", "other, false"})
    void aGrantWithoutAPolicyEvictsOnlyThePodsThatItLists(String listed, boolean evicts) {
        var request = node.request();
        var applied = TestNode.target(node.spec.assignment());
        node.report = report -> report.applied(applied).request(request);
        node.policy = null;
        node.spec = GpuNodeSpec.UNASSIGNED.withGrant(
                new Grant("g1", "p", request, TestNode.NOW.plusSeconds(60), false, List.of(listed), null));
        operator.reconcileWith(TestPods.job("web"));
        assertThat(operator.evicted).hasSize(evicts ? 1 : 0);
        assertThat(node.spec.grant() != null).isEqualTo(evicts);
    }
}
