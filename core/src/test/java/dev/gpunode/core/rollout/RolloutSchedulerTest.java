package dev.gpunode.core.rollout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RolloutSchedulerTest {
    private GpuNodePolicy policy;
    private List<TestNode> nodes;

    private void fleet(String budget) {
        policy = TestNode.policy(budget);
        nodes = Stream.of("a", "b", "c", "d", "canary")
                .map(name -> new TestNode(name, policy))
                .toList();
        canary().converged = true;
        canary().updated = true;
    }

    private TestNode canary() {
        return nodes.get(4);
    }

    private FleetSummary summary() {
        return FleetSummary.of(nodes.stream().map(TestNode::member).toList());
    }

    private Set<Reason> refusals() {
        return TestNode.schedule(policy, summary(), Set.of(), TestNode.NOW).refused().stream()
                .map(refusal -> refusal.reason().reason())
                .collect(Collectors.toSet());
    }

    private List<String> granted(String... unconfirmed) {
        return TestNode.schedule(policy, summary(), Set.of(unconfirmed), TestNode.NOW).granted().stream()
                .map(ManagedNode::name)
                .toList();
    }

    private Schedule schedule(RolloutQueue queue, String unprepared) {
        var failure = Optional.of(StatusReason.of(Reason.IMAGE_PULL_FAILED, ""));
        return RolloutScheduler.schedule(
                policy,
                summary(),
                null,
                Set.of(),
                queue,
                node -> failure.filter(found -> node.name().equals(unprepared)),
                TestNode.NOW);
    }

    @Test
    void idleNodesGoFirstAndABlockedNodeNever() {
        fleet("4");
        var stuck = StatusReason.of(Reason.DRAIN_BLOCKED, "Stuck.");
        var outlooks = Map.of(
                "a",
                new DrainOutlook(DrainOutlook.Kind.BLOCKED, stuck),
                "b",
                new DrainOutlook(DrainOutlook.Kind.AWAITED, stuck),
                "c",
                DrainOutlook.BUSY);
        var schedule = schedule(new RolloutQueue(outlooks, false, Set.of()), "");
        assertThat(schedule.granted()).extracting(ManagedNode::name).containsExactly("d", "c", "b");
        assertThat(schedule.refused()).extracting(Schedule.Refusal::reason).containsExactly(stuck);
        assertThat(schedule(new RolloutQueue(outlooks, true, Set.of()), "").granted())
                .as("while an idle node is expected")
                .extracting(ManagedNode::name)
                .containsExactly("d");
    }

    @Test
    void aNodeThatIsNotPreparedUsesNoSlot() {
        fleet("1");
        assertThat(schedule(new RolloutQueue(Map.of(), false, Set.of()), "a").granted())
                .extracting(ManagedNode::name)
                .containsExactly("b");
    }

    @Test
    void theSlotOfAYieldingNodeIsFree() {
        fleet("1");
        nodes.get(0).granted();
        var queue = new RolloutQueue(Map.of(), false, Set.of());
        assertThat(schedule(queue, "").granted()).isEmpty();
        assertThat(schedule(queue.without(Set.of("a")), "").granted())
                .extracting(ManagedNode::name)
                .containsExactly("b");
    }

    @Test
    void aGrantStillCountsAfterItsNodeHasLeftThePolicy() {
        fleet("1");
        nodes.get(0).granted().policy = null;
        assertThat(granted()).isEmpty();
    }

    @Test
    void aHaltDoesNotStopARetryOfTheFailedNode() {
        fleet("1");
        nodes.get(1).failed = true;
        assertThat(granted()).containsExactly("b");
    }

    @Test
    void grantsUpToTheBudget() {
        fleet("50%");
        assertThat(granted()).containsExactly("a", "b");
        nodes.get(3).granted();
        assertThat(granted()).containsExactly("a");
    }

    @Test
    void countsAGrantThatTheCacheDoesNotShowYet() {
        fleet("1");
        assertThat(granted("c")).containsExactly("c");
    }

    @Test
    void aReleasedNodeKeepsItsSlotUntilItAdvertisesItsGpus() {
        fleet("1");
        nodes.get(0).converged = true;
        nodes.get(0).serving = false;
        assertThat(granted()).isEmpty();
        nodes.get(0).serving = true;
        assertThat(granted()).containsExactly("b");
    }

    @Test
    void nodesThatAreAllDownStillChangeOnlyAsManyAtATimeAsTheBudgetAllows() {
        fleet("2");
        nodes.subList(0, 4).forEach(node -> node.serving = false);
        assertThat(granted()).containsExactly("a", "b");
    }

    @Test
    void theFirstNodeOfARevisionGoesAloneUntilItServes() {
        fleet("3");
        canary().updated = false;
        assertThat(granted()).as("a node that needed no step is no canary").containsExactly("a");
        canary().updated = true;
        canary().serving = false;
        assertThat(granted()).isEmpty();
        canary().serving = true;
        assertThat(granted()).containsExactly("a", "b", "c");
    }

    @Test
    void haltsOnceAsManyNodesHaveFailedAsIsAllowed() {
        fleet("1, maxFailures: 2");
        nodes.get(0).failed = true;
        nodes.get(0).converged = true;
        assertThat(granted()).containsExactly("b");
        canary().failed = true;
        assertThat(granted()).isEmpty();
        assertThat(refusals()).containsOnly(Reason.ROLLOUT_HALTED);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            suspend: true                                  | SUSPENDED
            approval: Manual                               | AWAITING_APPROVAL
            approval: Manual, approvedRevision: an-old-one | AWAITING_APPROVAL
            windows: [{start: "02:00", duration: 4h}]      | OUTSIDE_WINDOW
            """)
    void anAdminsSettingStopsEvenANodeThatIsDown(String setting, Reason reason) {
        fleet("4, " + setting);
        nodes.get(0).serving = false;
        assertThat(granted()).isEmpty();
        assertThat(refusals()).containsOnly(reason);
    }

    @Test
    void goesAheadOnceApprovedAndInAWindowButPassesOverAHeldNode() {
        fleet("1, approval: Manual, approvedRevision: '"
                + TestNode.policy("1").getSpec().revision() + "', windows: [{start: '23:00', duration: 2h}]");
        nodes.get(0).annotations.put(WellKnownKeys.HOLD, "training run until Monday");
        assertThat(granted()).containsExactly("b");
    }

    @Test
    void aNodeThatHasOnlyJustBootedIsNoWayAroundTheBudget() {
        fleet("1");
        nodes.get(0).ready = false;
        nodes.get(0).conditions = List.of();
        nodes.get(1).serving = false;
        assertThat(granted()).isEmpty();

        var later = TestNode.schedule(policy, summary(), Set.of(), TestNode.NOW.plusSeconds(30));
        assertThat(later.granted()).extracting(ManagedNode::name).containsExactly("b");
    }

    @Test
    void aPolicyThatIsBeingUninstalledGrantsNothingToANodeThatStillAsks() {
        fleet("1");
        assertThat(granted()).containsExactly("a");
        policy.getMetadata().setAnnotations(Map.of(WellKnownKeys.UNINSTALLING, "true"));
        assertThat(granted()).isEmpty();
    }

    @Test
    void countsADeadNode() {
        fleet("2");
        nodes.get(0).ready = false;
        nodes.get(0).conditions = List.of();
        assertThat(granted()).containsExactly("b");
    }

    @Test
    void aHalfChangedNodeTakesTheSlotAndCanStillBeReached() {
        fleet("1");
        nodes.get(2).halfChanged = true;
        assertThat(granted()).containsExactly("c");
    }

    @Test
    void anUnconfirmedGrantIsNotRepeatedAfterAnotherNodeHasGoneDown() {
        fleet("1");
        assertThat(granted("a")).containsExactly("a");
        nodes.get(1).ready = false;
        assertThat(granted("a")).isEmpty();
    }
}
