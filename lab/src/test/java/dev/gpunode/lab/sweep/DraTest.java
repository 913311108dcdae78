package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.MINUTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Cure;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Nodes that use DRA, with the real operator and agents. */
class DraTest {
    private static ScriptedFleet at(Target target, int size, HealthPolicy health) {
        return new ScriptedFleet(Fleet.DRA, size, target, RolloutSettings.ONE_BY_ONE, health);
    }

    private static void reach(ScriptedFleet fleet, Target target) {
        fleet.world.apply(target, RolloutSettings.ONE_BY_ONE);
        fleet.requireRest(Reason.CONVERGED);
    }

    @Test
    void aNodeMovesToDraAndBackWhileItsOldProviderIsSlowToStop() {
        var fleet = at(Target.NEW_DRIVER, 1, HealthPolicy.UNSET);
        for (var target : List.of(Target.DRA, Target.NEW_DRIVER)) {
            fleet.after("cleared", () -> fleet.node.kubelet.slowDown(MINUTE));
            reach(fleet, target);
            assertThat(fleet.evictions()).hasSize(2);
            assertThat(fleet.node.kubelet.devices.given()).hasSize(2);
        }
    }

    @Test
    void aNewDraDriverEvictsNothing() {
        var fleet = at(Target.DRA, 1, HealthPolicy.UNSET);
        reach(fleet, Target.NEWER_DRA_DRIVER);

        assertThat(fleet.evictions()).isEmpty();
        assertThat(fleet.node.kubelet.devices.given()).hasSize(2);
    }

    @ParameterizedTest
    @EnumSource(names = {"PARTIAL_DRA", "FAULTY_DRA"})
    void aDraDriverThatDoesNotWorkIsRolledBackToTheDevicePluginAndHaltsTheRollout(Target bad) {
        var fleet = at(Target.NEW_DRIVER, 2, HealthPolicy.UNSET);
        fleet.world.apply(bad, RolloutSettings.ONE_BY_ONE);

        fleet.requireRest(
                bad == Target.FAULTY_DRA ? Reason.VALIDATION_FAILED : Reason.TRANSITION_FAILED, Reason.ROLLOUT_HALTED);
        fleet.world.nodes.forEach(node -> new Verdict(fleet.world).requireAt(node, Target.NEW_DRIVER));
    }

    @ParameterizedTest
    @EnumSource(names = {"DRA", "DRA_WITH_MIG"})
    void aResetEvictsOnlyTheClaimsOnItsGpu(Target target) {
        var fleet = at(target, 1, HealthPolicy.RESETS);
        var given = fleet.node.kubelet.devices.given();
        var staying = given.keySet().stream()
                .filter(pod -> fleet.node.gpus.get(1).serves(given.get(pod)))
                .toList();
        assertThat(staying).isNotEmpty();
        fleet.xid(fleet.node, 0, 48, Cure.RESET);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.node.resets).isOne();
        assertThat(given.keySet()).containsAll(staying);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aQuarantineTaintsOnlyTheDeviceWhereTheClusterCan(boolean deviceTaints) {
        var fleet = at(Target.DRA, 1, HealthPolicy.QUARANTINE);
        fleet.world.cluster.dra.servesDeviceTaints = deviceTaints;
        fleet.xid(fleet.node, 0, 48, Cure.RESET);

        fleet.requireRest(Reason.GPU_UNHEALTHY);
        assertThat(fleet.node.isQuarantined(Fleet.GPUS.get(0))).isTrue();
        assertThat(fleet.node.isQuarantined(Fleet.GPUS.get(1))).isEqualTo(!deviceTaints);

        fleet.node.requestReboot();
        fleet.requireRest(Reason.CONVERGED);
    }

    @Test
    void aNodeWhoseGpusAreAllQuarantinedStillChecksANewRevision() {
        var fleet = at(Target.DRA, 1, HealthPolicy.QUARANTINE);
        fleet.world.cluster.dra.servesDeviceTaints = true;
        fleet.xid(fleet.node, 0, 119, Cure.RESET);
        fleet.xid(fleet.node, 1, 119, Cure.RESET);
        fleet.requireRest(Reason.GPU_UNHEALTHY);

        fleet.world.apply(Target.FAULTY_DRA, RolloutSettings.ONE_BY_ONE);
        fleet.world.settle();

        assertThat(Safety.checkpoint(fleet.node).orElseThrow().applied().revision())
                .isEqualTo(Target.DRA.revision(0));
        assertThat(fleet.report().failed()).containsExactly(fleet.world.revision());
    }

    @Test
    void aGpuThatTheDevicePluginHasWithdrawnIsNotOfferedByTheDraDriver() {
        var fleet = at(Target.NEW_DRIVER, 1, HealthPolicy.UNSET);
        fleet.xid(fleet.node, 0, 48, Cure.RESET);
        fleet.requireRest(Reason.GPU_UNHEALTHY);

        fleet.world.apply(Target.DRA, RolloutSettings.ONE_BY_ONE);

        fleet.requireRest(Reason.GPU_UNHEALTHY);
        assertThat(fleet.node.claims.published()).hasSize(2);
        assertThat(fleet.node.isQuarantined(Fleet.GPUS.get(0))).isTrue();
    }

    @Test
    void claimsForMigInstancesOutlastARebootWithoutAnEviction() {
        var fleet = at(Target.DRA_WITH_MIG, 1, HealthPolicy.UNSET);
        var pods = Set.copyOf(fleet.node.kubelet.devices.given().keySet());
        fleet.node.reboot(MINUTE);

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.evictions()).isEmpty();
        assertThat(fleet.node.kubelet.devices.given().keySet()).isNotEmpty().isEqualTo(pods);
    }

    @Test
    void aDrainDoesNotWaitForPodsThatWaitForTheDraDriverWhichItWillBringBack() {
        var fleet = at(Target.DRA, 1, HealthPolicy.UNSET);
        fleet.node.recreated = true;
        fleet.world.cluster.deleteNode(fleet.node.name);
        fleet.node.register();

        fleet.requireRest(Reason.CONVERGED);
        assertThat(fleet.world.cluster.podFacts(fleet.node.name)).noneMatch(PodView::terminating);
    }

    @Test
    void aPodThatCannotStartWithoutTheDraDriverDoesNotMakeItsReturnWaitForAGrant() {
        var fleet = at(Target.DRA, 1, HealthPolicy.UNSET);
        var cluster = fleet.world.cluster;
        fleet.node.recreated = true;
        cluster.deleteNode(fleet.node.name);
        // The pod garbage collector removes the pods of a Node that stays away.
        cluster.podFacts(fleet.node.name).forEach(pod -> cluster.removePod(fleet.node.name, pod.name()));
        fleet.node.register();
        fleet.node.edit(NodeChange.NONE.annotate(WellKnownKeys.HOLD, "true"));

        fleet.requireRest(Reason.CONVERGED);

        assertThat(fleet.evictions()).isEmpty();
        assertThat(fleet.node.kubelet.devices.given()).hasSize(2);
    }

    @Test
    void noPodGetsAClaimOnANewNodeBeforeTheCheckHasPassed() {
        var trace = new ArrayList<String>();
        var world = new World(1, Fleet.DRA, 1, false, trace);
        world.apply(Target.FAULTY_DRA, RolloutSettings.ONE_BY_ONE);
        world.settle();

        assertThat(new Verdict(world).reason(world.nodes.get(0))).isEqualTo(Reason.VALIDATION_FAILED);
        assertThat(trace)
                .filteredOn(line -> line.contains(" claims "))
                .isNotEmpty()
                .allMatch(line -> line.contains("claim-check"));
    }

    @Test
    void noPodClaimsADeviceOfTheDraDriverThatAFailedRollbackHasLeft() {
        var trace = new ArrayList<String>();
        var world = new World(1, Fleet.DRA, 1, false, trace);
        var node = world.nodes.get(0);
        var tolerant = new ProtectedPod(world, node, ProtectedPod.TOLERANT);
        node.lodgers.add(tolerant);

        world.apply(Target.PARTIAL_DRA, RolloutSettings.ONE_BY_ONE);
        world.settle();
        assertThat(node.kubelet.runs(OperandKind.DRA_DRIVER)).isTrue();

        tolerant.leave();
        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle();
        new Verdict(world).requireAt(node, Target.NEW_DRIVER);
        assertThat(world.cluster.podFacts(node.name))
                .extracting(PodView::use)
                .contains(PodView.Use.GPU_POD)
                .doesNotContain(PodView.Use.CLAIMS);
    }

    @Test
    void aPodThatGotItsClaimWhileTheTaintWasMissingIsDrainedSoThatTheNodeCanRollBack() {
        var fleet = at(Target.NEW_DRIVER, 1, HealthPolicy.UNSET);
        fleet.world.apply(Target.PARTIAL_DRA, RolloutSettings.ONE_BY_ONE);
        fleet.passUntil("publishes 1 of the 2 devices");
        fleet.node.claims.bind(Pods.of("job.gpu-0.99", "slipped-in", PodView.Use.CLAIMS, Set.of(), null));

        fleet.requireRest(Reason.TRANSITION_FAILED);

        new Verdict(fleet.world).requireAt(fleet.node, Target.NEW_DRIVER);
    }

    @Test
    void aNodeThatLeavesDraFirstBringsBackTheDriverThatAStoppedPodNeeds() {
        var fleet = at(Target.DRA, 1, HealthPolicy.UNSET);
        var cluster = fleet.world.cluster;
        fleet.node.recreated = true;
        cluster.deleteNode(fleet.node.name);
        fleet.node.register();
        fleet.node.edit(NodeChange.NONE.annotate(WellKnownKeys.HOLD, "true"));
        fleet.world.settle();
        var jobs = cluster.podFacts(fleet.node.name).stream()
                .filter(pod -> pod.use() == PodView.Use.CLAIMS)
                .toList();
        assertThat(jobs).hasSize(2);
        cluster.deletePod(fleet.node.name, jobs.get(0));
        fleet.world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        fleet.world.settle();

        fleet.node.edit(NodeChange.NONE.annotate(WellKnownKeys.HOLD, null));
        fleet.requireRest(Reason.CONVERGED);
    }
}
