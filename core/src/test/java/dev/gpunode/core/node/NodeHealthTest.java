package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NodeHealthTest {
    private final TestNode node = new TestNode("n", policy("Report"));
    private final TestOperator operator = new TestOperator(node);

    private static GpuNodePolicy policy(String action) {
        return TestNode.policy("p", "workload: Passthrough, health: {action: " + action + ", maxUnhealthy: 1}");
    }

    /** Reconciles under that action, while the given other nodes have faults too. */
    private void reconcile(String action, String... others) {
        node.policy = policy(action);
        var unhealthy = new HashSet<>(List.of(others));
        if (node.member().hasFaults()) {
            unhealthy.add("n");
        }
        operator.breaker = HealthBreaker.of(node.policy, unhealthy, 10);
        operator.reconcile();
    }

    private boolean isQuarantined() {
        return node.member().node().isQuarantined();
    }

    /** The Node and the GpuNode must say the same. */
    private String condition() {
        assertThat(Condition.find(node.conditions, Condition.GPU_HEALTHY)).contains(node.gpuHealthy);
        return node.gpuHealthy.status() + " " + node.gpuHealthy.reason() + ": " + node.gpuHealthy.message();
    }

    private void edit(List<RepairAttempt> repairs, String needsService, Boolean pluginRestarted) {
        node.health = new HealthReport(
                node.health.faults(), List.of(), repairs, needsService, pluginRestarted, null, null, null);
    }

    @Test
    void anAgentThatDoesNotLookForFaultsGetsNoConditionAndNoSettings() {
        node.report = report -> report.fromEarlierRelease();
        reconcile("Repair");

        assertThat(node.gpuHealthy).isNull();
        assertThat(node.spec.health()).isNull();
    }

    @Test
    void theSpecHasSettingsOnlyIfTheyDifferFromTheDefaults() {
        reconcile("Report");
        assertThat(node.spec.health()).isNull();

        reconcile("Repair");
        assertThat(node.spec.health().allowsRepairs()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"RESET, Reset the GPU", "REBOOT, kubectl gpunode reboot n", "SERVICE, kubectl gpunode health --clear n"
    })
    void aReportedFaultNamesTheNodeTheCauseAndTheRemedy(FaultClass faultClass, String remedy) {
        node.faulty(faultClass);
        reconcile("Report");

        assertThat(condition()).startsWith("False GpuUnhealthy").contains("Node n", "Xid 48 on 0000:41:00.0", remedy);
        assertThat(operator.ready()).startsWith("GpuUnhealthy");
        assertThat(node.taints).isEmpty();
    }

    @Test
    void aQuarantineEvictsNothingAndEndsWithTheFault() {
        var own = new Taint("NoSchedule", "team", null, "x");
        node.faulty(FaultClass.RESET).taints = List.of(own);
        operator.livePods = List.of(TestPods.job("job"));
        reconcile("Quarantine");
        assertThat(isQuarantined()).isTrue();
        assertThat(operator.evicted).isEmpty();

        node.health = HealthReport.BLANK;
        reconcile("Quarantine");
        assertThat(node.taints).containsExactly(own);
        assertThat(condition()).startsWith("True NoGpuFault");
        assertThat(operator.ready()).startsWith("Converged");
    }

    @Test
    void anUnchangedFaultCausesNoWrite() {
        node.faulty(FaultClass.RESET);
        reconcile("Quarantine");
        var conditions = node.conditions;
        operator.patches.clear();
        operator.now = operator.now.plus(Duration.ofDays(1));
        reconcile("Quarantine");

        assertThat(operator.patches).isEmpty();
        assertThat(node.conditions).isSameAs(conditions);
    }

    @Test
    void anUnreadableLogIsNotHealthy() {
        node.health = new HealthReport(null, null, null, null, null, null, "Permission denied", null);
        reconcile("Quarantine");

        assertThat(condition()).startsWith("Unknown HostUnreadable").contains("node n", "Permission denied");
        assertThat(isQuarantined()).isFalse();
    }

    @Test
    void aRestartOfThePluginQuarantinesWhateverTheActionIs() {
        node.faulty(FaultClass.RESET);
        edit(List.of(), null, true);
        reconcile("Report");

        assertThat(isQuarantined()).isTrue();
    }

    @Test
    void goingBackToReportEndsTheQuarantineButLosingThePolicyOrTheReportDoesNot() {
        node.faulty(FaultClass.RESET).quarantined().policy = null;
        node.labels.put(WellKnownKeys.GPU_PRESENT, "true");
        node.updated = true;
        node.report = report -> report.applied(
                TestNode.target(Assignment.of("p", policy("Report").getSpec())));
        operator.reconcile();
        assertThat(isQuarantined()).isTrue();
        node.reported = false;
        reconcile("Quarantine");
        assertThat(isQuarantined()).isTrue();

        node.reported = true;
        reconcile("Report");
        assertThat(isQuarantined()).isFalse();
    }

    @Test
    void aQuarantineIsNotEndedOnTheReportOfAnAgentThatIsAway() {
        node.faulty(FaultClass.RESET).quarantined();
        operator.agentReady = false;
        reconcile("Report");
        assertThat(isQuarantined()).isTrue();

        operator.agentReady = true;
        reconcile("Report");
        assertThat(isQuarantined()).isFalse();
    }

    @Test
    void anOpenBreakerQuarantinesAndRepairsNoFurtherNode() {
        node.faulty(FaultClass.RESET);
        reconcile("Repair", "other");
        assertThat(isQuarantined()).isFalse();
        assertThat(node.spec.health().allowsRepairs()).isFalse();
        assertThat(condition()).startsWith("False RepairsHalted").contains("maxUnhealthy");

        reconcile("Repair");
        assertThat(isQuarantined()).isTrue();
        assertThat(node.spec.health().allowsRepairs()).isTrue();

        reconcile("Repair", "other");
        assertThat(isQuarantined()).as("an earlier quarantine").isTrue();
    }

    @Test
    void aFaultThatTheBreakerHasNotCountedQuarantinesNothingYet() {
        node.faulty(FaultClass.RESET).policy = policy("Quarantine");
        operator.breaker = HealthBreaker.of(node.policy, Set.of("other"), 10);
        operator.reconcile();

        assertThat(isQuarantined()).isFalse();
    }

    @Test
    void anOpenBreakerWithdrawsTheGrantOfARepairThatHasNotBegun() {
        node.policy = policy("Repair");
        node.faulty(FaultClass.RESET).requesting(Purpose.RESET).granted();
        operator.livePods = List.of(TestPods.job("job"));
        reconcile("Repair", "other");

        assertThat(node.spec.grant()).isNull();
        assertThat(operator.evicted).isEmpty();
    }

    @Test
    void theNodeIsRepairingFromItsGrantUntilTheRepairIsVerified() {
        node.policy = policy("Repair");
        node.faulty(FaultClass.RESET).requesting(Purpose.RESET).granted();
        reconcile("Repair");
        assertThat(condition()).startsWith("False Repairing").contains("by a reset");

        var attempt = new RepairAttempt(
                "j1",
                Purpose.RESET,
                node.health.faultyDevices(),
                TestNode.NOW,
                RepairAttempt.State.VERIFYING,
                null,
                null);
        node.health = HealthReport.BLANK;
        edit(List.of(attempt), null, null);
        node.pause(true);
        reconcile("Repair");
        assertThat(operator.ready()).startsWith("Repairing");
        assertThat(isQuarantined()).isTrue();
    }

    @Test
    void aGpuThatCannotBeRepairedNeedsService() {
        node.faulty(FaultClass.RESET);
        edit(List.of(), "No repair is left.", null);
        reconcile("Repair");

        assertThat(condition()).startsWith("False NeedsService").contains("No repair is left.", "--clear n");
        assertThat(isQuarantined()).isTrue();
    }

    @Test
    void aFaultyNodeIsQuarantinedBeforeItIsReleased() {
        node.granted();
        reconcile("Quarantine");
        operator.patches.clear();
        node.faulty(FaultClass.RESET);
        reconcile("Quarantine");

        assertThat(operator.patches.get(0)).isEqualTo("quarantine the node");
        assertThat(node.taints).extracting(Taint::getKey).containsExactly(WellKnownKeys.UNHEALTHY_TAINT);
    }

    @Test
    void aNodeThatLosesItsAgentLosesTheTaintAndTheCondition() {
        node.faulty(FaultClass.RESET);
        reconcile("Quarantine");
        node.policy = null;
        node.spec = GpuNodeSpec.UNASSIGNED;
        operator.reconcile();

        assertThat(node.taints).isEmpty();
        assertThat(node.gpuHealthy).isNull();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRestoredNodeThatKeepsItsAgentLosesTheTaintAndTheCondition(boolean converged) {
        node.faulty(FaultClass.RESET);
        reconcile("Quarantine");
        var restoring = TestNode.deleted(TestNode.policy("p", "workload: Passthrough, onLeave: Restore"));
        node.policy = restoring;
        var restored = TestNode.target(node.member().selection().assignment().orElseThrow());
        node.report = report -> report.applied(restored).converged(converged).health(null);
        node.labels.put("feature.node.kubernetes.io/pci-10de.present", "true");
        node.policy = null;
        node.spec = GpuNodeSpec.UNASSIGNED;
        operator.reconcile();

        assertThat(node.member().isRestored()).isEqualTo(converged);
        assertThat(node.member()).matches(ManagedNode::needsAgent);
        assertThat(node.taints).isEmpty();
        assertThat(node.gpuHealthy).isNull();
        assertThat(Condition.find(node.conditions, Condition.GPU_HEALTHY)).isEmpty();
    }
}
