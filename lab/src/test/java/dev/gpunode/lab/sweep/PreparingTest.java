package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.prepare.StartingPod;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** A change that cannot work evicts no workload, and continues by itself once it can work. */
class PreparingTest {
    private static World fleetOf(int size, RolloutSettings pace) {
        var world = new RecordedStart(Fleet.BARE, size, Target.OLD_DRIVER, pace, false).world(1, false, null);
        world.nodes.forEach(node -> node.kubelet.wake());
        world.time.pass(Timeline.MINUTE);
        return world;
    }

    private static List<Reason> reasons(World world) {
        return world.nodes.stream().map(new Verdict(world)::reason).toList();
    }

    private static List<Set<String>> jobs(World world) {
        return world.nodes.stream()
                .map(node -> Set.copyOf(node.kubelet.devices.given().keySet()))
                .toList();
    }

    private static void requireArrival(World world) {
        world.pulls.changed();
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
        assertThat(world.pulls.pods).isEmpty();
    }

    @Test
    void aMissingImageIsNamedEverywhereWithinAMinuteAndOnlyAFewNodesAskForIt() {
        var world = fleetOf(6, RolloutSettings.ONE_BY_ONE);
        var jobs = jobs(world);
        world.pulls.unreachable = (node, image) -> image.contains(Target.NEW_DRIVER.version);

        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.time.pass(Timeline.MINUTE);

        assertThat(reasons(world)).containsOnly(Reason.IMAGE_PULL_FAILED);
        assertThat(world.pulls.pods).hasSizeBetween(3, 4);
        world.settle();
        assertThat(jobs(world)).isEqualTo(jobs).noneMatch(Set::isEmpty);

        world.pulls.unreachable = (node, image) -> false;
        requireArrival(world);
    }

    @Test
    void aNodeThatCannotPullHoldsNoSlot() {
        var world = fleetOf(3, RolloutSettings.ONE_BY_ONE);
        world.pulls.unreachable = (node, image) -> node.equals("gpu-0") && image.contains(Target.NEW_DRIVER.version);

        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle();

        assertThat(reasons(world)).containsExactly(Reason.IMAGE_PULL_FAILED, Reason.CONVERGED, Reason.CONVERGED);
        assertThat(world.pulls.pods.values()).extracting(StartingPod::node).containsExactly("gpu-0");
        world.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        requireArrival(world);
    }

    @Test
    void aSuspendedRevisionPullsNothing() {
        var world = fleetOf(2, RolloutSettings.ONE_BY_ONE);
        var asked = new HashSet<String>();
        world.pulls.unreachable = (node, image) -> {
            asked.add(image);
            return false;
        };

        world.apply(Target.NEW_DRIVER, RolloutSettings.SUSPENDED);
        world.settle();

        assertThat(reasons(world)).containsOnly(Reason.SUSPENDED);
        assertThat(asked).noneMatch(image -> image.contains(Target.NEW_DRIVER.version));
    }

    @Test
    void aRefusedDaemonSetIsTriedAgainUntilItIsAccepted() {
        var world = fleetOf(2, RolloutSettings.ONE_BY_ONE);
        var jobs = jobs(world);
        world.pulls.refuses = operand -> operand.image().contains(Target.NEW_DRIVER.version);

        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle();

        assertThat(reasons(world)).containsOnly(Reason.OPERAND_REJECTED);
        assertThat(jobs(world)).isEqualTo(jobs);
        world.pulls.refuses = operand -> false;
        requireArrival(world);
    }

    @Test
    void aFirstSetUpNamesARefusalAndEndsWhenThePolicyChanges() {
        var world = new World(1, Fleet.BARE, 1, false, null);
        world.pulls.refuses = operand ->
                operand.kind() == OperandKind.DRIVER && operand.image().contains(Target.NEW_DRIVER.version);
        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.time.pass(Timeline.MINUTE);
        assertThat(reasons(world)).containsOnly(Reason.OPERAND_REJECTED);

        world.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.time.pass(2 * Timeline.MINUTE);

        assertThat(reasons(world)).containsOnly(Reason.CONVERGED);
    }

    @Test
    void aReportOfAnImageThatNoPolicyNamesCreatesNothing() {
        var world = fleetOf(1, RolloutSettings.ONE_BY_ONE);
        var sets = Set.copyOf(world.cluster.operandSets.keySet());
        var honest = world.cluster.gpuNodes.get("gpu-0");
        var report = honest.getStatus().report();
        var forged = CanonicalJson.tree(report);
        forged.withObject("/applied/assignment/target/software/driver").put("image", "example.com/other");
        forged.set("next", forged.get("applied"));
        forged.set(
                "request",
                CanonicalJson.tree(new DisruptionRequest(report.revision(), List.of(), List.of(), null, null, null)));
        world.nodes.get(0).agent.stop();

        world.cluster.writeStatus(
                honest, honest.getStatus().withReport(CanonicalJson.parse(forged, AgentReport.class)));
        world.time.pass(Timeline.MINUTE);

        assertThat(reasons(world)).containsOnly(Reason.OPERAND_REJECTED);
        assertThat(world.cluster.operandSets.keySet()).isEqualTo(sets);
        assertThat(world.pulls.pods).isEmpty();
    }

    @Test
    void aDrainedNodeWhoseAgentNeverBeginsIsReleased() {
        var world = fleetOf(1, RolloutSettings.ONE_BY_ONE);
        var node = world.nodes.get(0);
        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        while (node.object().taintedBy().isEmpty() && world.time.now() < 60 * Timeline.MINUTE) {
            world.time.pass(5);
        }
        node.agent.stop();

        world.time.pass(4 * Timeline.MINUTE);
        assertThat(node.object().taintedBy()).isPresent();
        world.time.pass(2 * Timeline.MINUTE);
        assertThat(node.object().taintedBy()).isEmpty();
    }
}
