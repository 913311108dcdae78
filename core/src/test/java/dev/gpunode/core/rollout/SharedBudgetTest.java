package dev.gpunode.core.rollout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.status.PolicyStatusBuilder;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Upgrades, repairs and reboots use one budget, and all policies may share another. */
class SharedBudgetTest {
    private final List<TestNode> nodes = new ArrayList<>();
    private GpuNodePolicy policy;
    private Budget fleetLimit;

    private void policy(String rollout) {
        policy = TestNode.policy(
                "p",
                "workload: Passthrough, health: {action: Repair, maxUnhealthy: 2}, rollout: {reboots: Allowed, "
                        + rollout + "}");
    }

    /** Adds a node that asks for the policy's revision. */
    private TestNode upgrading(String name) {
        var node = new TestNode(name, policy);
        nodes.add(node);
        return node;
    }

    private TestNode updated(String name) {
        var node = upgrading(name);
        node.updated = true;
        node.converged = true;
        return node;
    }

    private TestNode rebooting(String name) {
        return updated(name).requesting(Purpose.REBOOT_ON_REQUEST);
    }

    private TestNode broken(String name) {
        return updated(name).faulty(FaultClass.RESET).quarantined().requesting(Purpose.RESET);
    }

    private TestNode ofAnotherPolicy(String name) {
        var node = new TestNode(name, TestNode.policy("q", "workload: Passthrough"));
        node.converged = true;
        nodes.add(node);
        return node;
    }

    private static HealthReport soaking(TestNode node) {
        return new HealthReport(
                null, null, null, null, null, new HealthReport.Soaking(node.spec.revision(), null), null, null);
    }

    private FleetSummary fleet() {
        return FleetSummary.of(nodes.stream().map(TestNode::member).toList());
    }

    private Schedule schedule(String... unconfirmed) {
        return RolloutScheduler.schedule(
                policy,
                fleet(),
                fleetLimit,
                Set.of(unconfirmed),
                new RolloutQueue(Map.of(), false, Set.of()),
                node -> Optional.empty(),
                TestNode.NOW);
    }

    private List<String> granted(String... unconfirmed) {
        return schedule(unconfirmed).granted().stream().map(ManagedNode::name).toList();
    }

    private StatusReason refusal() {
        return schedule().refused().get(0).reason();
    }

    @Test
    void upgradesAndRebootsShareTheSlots() {
        policy("maxUnavailable: 2");
        updated("canary");
        upgrading("a");
        rebooting("b");
        upgrading("c");
        rebooting("d");

        assertThat(granted()).containsExactly("a", "b");
    }

    @Test
    void aRepairWaitsForAnUpgrade() {
        policy("maxUnavailable: 1");
        upgrading("a").granted();
        broken("b");

        assertThat(granted()).isEmpty();
        assertThat(refusal().reason()).isEqualTo(Reason.WAITING_FOR_BUDGET);
    }

    @Test
    void quarantinedNodesUseTheBudgetAndAreRepairedWithinIt() {
        policy("maxUnavailable: 1");
        rebooting("a");
        broken("b");
        broken("c");

        assertThat(granted()).containsExactly("b");
    }

    @Test
    void aNodeThatHasNotComeBackStopsAllRepairs() {
        policy("maxUnavailable: 1");
        var lost = rebooting("a").granted();
        lost.ready = false;
        lost.conditions = List.of(new Condition(Condition.AGENT_READY, "False", "AgentLost", "", 1, TestNode.NOW));
        broken("b");

        assertThat(granted()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        approval: Manual                          | 1
        suspend: true                             | 0
        windows: [{start: "02:00", duration: 4h}] | 0
        """)
    void aRepairNeedsAWindowButNoApproval(String setting, int grants) {
        policy(setting);
        broken("a");

        assertThat(granted()).hasSize(grants);
    }

    @Test
    void aHaltedRolloutStopsNoRepairAndNoRollback() {
        policy("maxUnavailable: 3");
        updated("a").requesting(Purpose.ROLLBACK).failed = true;
        broken("b");
        upgrading("c");

        assertThat(granted()).containsExactly("a", "b");
    }

    @Test
    void theBreakerStopsRepairsButNotAFixOrARequestedReboot() {
        policy("maxUnavailable: 10");
        updated("canary");
        broken("a");
        broken("b");
        assertThat(granted()).containsExactly("a", "b");

        upgrading("c").faulty(FaultClass.RESET).converged = false;
        rebooting("d");
        assertThat(granted()).containsExactly("c", "d");
        assertThat(refusal().reason()).isEqualTo(Reason.REPAIRS_HALTED);
        assertThat(Condition.find(
                                new PolicyStatusBuilder(policy, fleet())
                                        .status(TestNode.NOW)
                                        .conditions(),
                                Condition.READY)
                        .orElseThrow()
                        .reason())
                .isEqualTo("RepairsHalted");
    }

    @Test
    void aNodeThatKuredRebootsUsesASlotAndGetsNoGrant() {
        policy("maxUnavailable: 1");
        var kureds = rebooting("a");
        kureds.annotations.put(WellKnownKeys.KURED_REBOOT, "2026-01-01T00:00:00Z");
        rebooting("b");
        assertThat(granted()).as("while the node only waits for kured").containsExactly("a");

        kureds.taints = List.of(new Taint("NoSchedule", "node.kubernetes.io/unschedulable", null, null));
        assertThat(granted()).isEmpty();
    }

    @Test
    void aFirstSetupThatNeedsARebootGetsAGrantUnderItsJournal() {
        policy("maxUnavailable: 1");
        var node = upgrading("a").requesting(Purpose.REBOOT_FOR_CHANGE);
        node.pause(true);
        assertThat(granted()).isEmpty();

        node.report = report -> report.blockers(List.of(StatusReason.of(Reason.REBOOT_REQUIRED, "Stuck.")));
        assertThat(granted()).containsExactly("a");
    }

    @Test
    void theOthersWaitUntilTheCanaryHasSoaked() {
        policy("maxUnavailable: 3, soak: 10m");
        var canary = upgrading("a");
        var next = upgrading("b");
        assertThat(RolloutScheduler.startsSoak(canary.member(), policy, fleet()))
                .isTrue();

        canary.updated = true;
        canary.converged = true;
        canary.health = soaking(canary);
        assertThat(granted()).isEmpty();
        assertThat(refusal().message()).contains("stayed healthy for 10m");

        canary.health = HealthReport.BLANK;
        assertThat(granted()).containsExactly("b");
        assertThat(RolloutScheduler.startsSoak(next.member(), policy, fleet())).isFalse();
    }

    @Test
    void aHealthyNodeIsTheCanaryIfItHasASlot() {
        policy("maxUnavailable: 2");
        upgrading("a").faulty(FaultClass.SERVICE).quarantined().converged = false;
        upgrading("b");

        assertThat(granted()).containsExactly("b");
    }

    @Test
    void aFaultyNodeThatCanBeDrainedGetsTheSlotThatAWaitingNodeHasYielded() {
        policy("maxUnavailable: 2");
        upgrading("a");
        upgrading("b").faulty(FaultClass.SERVICE).quarantined().converged = false;
        var waits = new DrainOutlook(DrainOutlook.Kind.AWAITED, StatusReason.of(Reason.DRAIN_BLOCKED, "A bare pod."));
        var queue = new RolloutQueue(Map.of("a", waits), false, Set.of());

        var schedule = RolloutScheduler.schedule(
                policy, fleet(), null, Set.of(), queue, node -> Optional.empty(), TestNode.NOW);

        assertThat(schedule.granted()).extracting(ManagedNode::name).containsExactly("b");
    }

    @Test
    void aNodeThatNeedsServiceDoesNotHoldBackTheRolloutAsItsCanary() {
        policy("maxUnavailable: 3");
        updated("a").faulty(FaultClass.SERVICE).quarantined();
        upgrading("b");
        upgrading("c");

        assertThat(granted()).containsExactly("b");
    }

    @Test
    void theFleetsLimitCountsTheNodesOfAllPolicies() {
        policy("maxUnavailable: 100%");
        Stream.of("a", "b", "c", "d").forEach(this::rebooting);
        ofAnotherPolicy("granted").granted();
        ofAnotherPolicy("down").ready = false;
        ofAnotherPolicy("unconfirmed");
        ofAnotherPolicy("idle");
        assertThat(granted()).hasSize(4);

        fleetLimit = Budget.parse("50%");
        assertThat(granted()).containsExactly("a", "b");
        assertThat(granted("unconfirmed")).containsExactly("a");
        assertThat(refusal().message()).contains("fleet.maxUnavailable");
    }

    @Test
    void theFleetsLimitDoesNotRaiseThatOfAPolicy() {
        policy("maxUnavailable: 1");
        fleetLimit = Budget.of(5);
        rebooting("a");
        rebooting("b");

        assertThat(granted()).containsExactly("a");
    }
}
