package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class GpuNodeStatusBuilderTest {
    private static final StatusReason NO_IOMMU = StatusReason.of(Reason.NO_IOMMU, "No IOMMU.");
    private static final StatusReason NOT_READY = StatusReason.of(Reason.OPERAND_NOT_READY, "No pod.");

    private final TestNode node = new TestNode("n", TestNode.policy("1"));
    private final TestOperator operator = new TestOperator(node);

    private static Arguments says(String expected, Consumer<GpuNodeStatusBuilderTest> setUp) {
        return arguments(expected, setUp);
    }

    static Stream<Arguments> cases() {
        return Stream.of(
                says("Transitioning: Node n is changing its GPUs.", test -> {}),
                says("WaitingForAgent: The agent on node n has not reported yet.", test -> test.node.reported = false),
                says(
                        "WaitingForAgent: The agent on node n has not reported yet.",
                        test -> test.node.report = report -> report.bootId("earlier")),
                says(
                        "WaitingForAgent: The agent on node n has not reported yet.",
                        test -> test.node.report =
                                report -> report.revision("earlier").blockers(List.of(NO_IOMMU))),
                says(
                        "Retrying: Later.",
                        test -> test.node.report = report -> report.revision("earlier")
                                .blockers(List.of(StatusReason.of(Reason.RETRYING, "Later.")))),
                says(
                        "WaitingForAgent: The agent pod on node n is not ready.",
                        test -> test.operator.agentReady = false),
                says(
                        "NoIommu: No IOMMU. Also OperandNotReady: No pod.",
                        test -> test.node.report = report -> report.blockers(List.of(NO_IOMMU, NOT_READY))),
                says("ImagePullFailed: Not found.", test -> {
                    test.node.report = report -> report.blockers(List.of(NOT_READY));
                    test.operator.notStarting = StatusReason.of(Reason.IMAGE_PULL_FAILED, "Not found.");
                }),
                says(
                        "PolicyConflict: Policies p, q select node n",
                        test -> test.node.otherPolicies = List.of(TestNode.policy("q", "workload: Passthrough"))),
                says("Converged: Node n has GPUs: 1x; NVIDIA 580.1. That matches policy p. Warning: NoIommu.", test -> {
                    test.node.converged = true;
                    test.node.report = report -> report.driverVersion("580.1").warnings(List.of(NO_IOMMU));
                }),
                says("NoPolicy: Node n has GPUs: 1x. No policy selects it", test -> {
                    test.node.converged = true;
                    test.node.policy = null;
                    test.node.labels.put("nvidia.com/gpu.present", "true");
                }),
                says("NoPolicy: Node n has GPUs: 1x. They are as gpunode found them.", test -> {
                    test.node.converged = true;
                    test.node.policy =
                            TestNode.deleted(TestNode.policy("p", "workload: Passthrough, onLeave: Restore"));
                }));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("cases")
    void theReadyConditionNamesTheFirstCause(String expected, Consumer<GpuNodeStatusBuilderTest> setUp) {
        setUp.accept(this);
        operator.reconcile();
        assertThat(operator.ready()).startsWith(expected);
    }

    @Test
    void aDeviceIdThatNoNodeHasKeepsTheNodeUnassigned() {
        node.policy = TestNode.policy(
                "p", "workload: Container, gpus: [{match: {deviceIds: ['10de:20b5']}, workload: Passthrough}]");
        operator.reconcile();
        assertThat(node.spec.assignment()).isNull();
        assertThat(operator.ready()).contains("WaitingForAgent", "device IDs");

        node.policy.setStatus(
                new PolicyStatusBuilder(node.policy, FleetSummary.of(List.of(node.member()))).status(TestNode.NOW));
        operator.reconcile();
        assertThat(operator.ready()).contains("NoGpuMatched", "10de:20b5");
    }

    @Test
    void aNewNodeSaysThatItGetsTheLastGoodRevision() {
        var good = node.spec.assignment();
        node.policy = TestNode.policy("p", "workload: Container, rollout: {suspend: true}");
        node.policy.setStatus(node.policy.getStatus().with(new RolloutMemory("ns", "", List.of(), good.revision())));
        operator.lastGood = good;
        operator.reconcile();
        assertThat(node.spec.assignment()).isEqualTo(good);
        assertThat(operator.ready()).startsWith("Suspended: Node n gets the last good revision, " + good.revision());

        node.policy.setSpec(TestNode.policy("p", "workload: Container, rollout: {approval: Manual}")
                .getSpec());
        node.requesting(Purpose.REBOOT_ON_REQUEST);
        operator.reconcile();
        assertThat(operator.ready()).as("a reboot needs no approval").startsWith("Transitioning");
    }

    @Test
    void keepsTheConditionsOfOtherControllers() {
        var other = new Condition("Healthy", "True", "Fine", "", 1, TestNode.NOW);
        node.conditions =
                List.of(other, new Condition(KubeVirtConditions.BOUND, "True", "Converged", "", 1, TestNode.NOW));
        operator.reconcile();
        assertThat(node.conditions)
                .contains(other)
                .extracting(Condition::type)
                .doesNotContain(KubeVirtConditions.BOUND);
    }

    @ParameterizedTest
    @CsvSource({"true, 60", "false, 300"})
    void anAgentHasLongerForItsFirstStartThanForARestart(boolean reported, int seconds) {
        node.reported = reported;
        operator.agentReady = false;
        var lostAt = operator.reconcile();
        assertThat(lostAt).isEqualTo(TestNode.NOW.plusSeconds(seconds));

        operator.now = lostAt.plusSeconds(1);
        operator.reconcile();
        assertThat(operator.ready()).contains("AgentLost", "No label stays paused");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aHaltDoesNotHideThatTheNodeIsDownAtItsPresentRevision(boolean serving) {
        var earlier = TestNode.target(
                Assignment.of("p", TestNode.policy("p", "workload: Container").getSpec()));
        node.serving = serving;
        node.report = report -> report.applied(earlier).failed(List.of(earlier.revision()));
        node.spec = node.spec.withDeferralInsteadOfGrant(
                new Deferral(StatusReason.of(Reason.ROLLOUT_HALTED, "It is halted."), null));

        operator.reconcile();

        assertThat(operator.ready()).startsWith("RolloutHalted");
        assertThat(operator.ready().endsWith(WellKnownKeys.retryCommand("n"))).isEqualTo(!serving);
    }
}
