package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.agent.Failure;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Histories in which the sweep once found a bug, each reduced to its essential events. */
class CoincidencesTest {
    private final List<String> trace = new ArrayList<>();

    private World oneNodeAt(Fleet fleet, Target target, boolean restores) {
        var world = new RecordedStart(fleet, 1, target, RolloutSettings.ONE_BY_ONE, restores).world(1, false, trace);
        world.mayFail = true;
        return world;
    }

    /** Injects the fault before the first write after a trace line with these words. */
    private void after(World world, String words, Runnable fault) {
        world.strikes = (writer, node, place) -> {
            if (trace.stream().noneMatch(line -> line.contains(words))) {
                return WriteFault.NONE;
            }
            world.strikes = (anyone, anywhere, anyhow) -> WriteFault.NONE;
            return WriteFault.before(fault);
        };
    }

    private World firstSetupWhoseRollbackWillFail() {
        var world = new World(1, Fleet.HOST_DRIVER, 1, false, trace);
        world.mayFail = true;
        after(world, "take the unbind lock of " + Fleet.GPUS.get(1), () -> world.nodes.get(0).writesFail = true);
        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);
        return world;
    }

    private static void requireArrival(World world) {
        world.busyFor(0);
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
    }

    @Test
    void aNewPluginDoesNotStartOnHalfOfTheGpusAfterAReboot() {
        var world = oneNodeAt(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, false);
        var node = world.nodes.get(0);
        after(world, "operand.gpunode.dev/sandbox-device-plugin=", () -> {
            node.reboot(Timeline.MINUTE);
            after(world, "write vfio-pci-ready", () -> node.kubelet.kill(Kubelet.AGENT, 20 * Timeline.SECOND));
            trace.clear();
        });
        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);

        requireArrival(world);
        assertThat(node.upsetAt).isPositive();
    }

    @Test
    void aCardThatIsMissingAsATransitionEndsIsAdvertisedOnceItIsBack() {
        var world = oneNodeAt(Fleet.BARE, Target.PASSTHROUGH, false);
        var node = world.nodes.get(0);
        after(world, "operand.gpunode.dev/toolkit=", () -> {
            node.unplugged = true;
            node.host.detach(Fleet.GPUS.get(0));
            after(world, "operand.gpunode.dev/device-plugin=", () -> node.kubelet.keepAgentDown(1));
        });
        world.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle(Timeline.MINUTE);
        assertThat(node.agent.isRunning()).isFalse();
        assertThat(node.host.attach(Fleet.GPUS.get(0))).isTrue();
        node.kubelet.keepAgentDown(-1);

        requireArrival(world);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCardThatIsMissingDuringARestoreIsRestoredOnceItIsBack(boolean policyGoesFirst) {
        var world = oneNodeAt(Fleet.A100, Target.MIG_WITH_RESET, true);
        var node = world.nodes.get(0);
        after(world, "acting", () -> {
            node.unplugged = true;
            node.host.detach(Fleet.GPUS.get(0));
        });
        world.leave();
        world.settle();
        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.DEVICE_MISSING);
        if (policyGoesFirst) {
            world.cluster.deleteNode(node.name);
            world.time.pass(Timeline.MINUTE);
            assertThat(world.cluster.policies).isEmpty();
            node.register();
            world.settle();
        }
        assertThat(node.host.attach(Fleet.GPUS.get(0))).isTrue();
        node.unplugged = false;

        requireArrival(world);
        assertThat(node.host.summary().migMode()).doesNotContainValue(true);
    }

    @Test
    void aRestoredNodeThatMissesACardKeepsNoHealthCondition() {
        var world = oneNodeAt(Fleet.BARE, Target.OLD_DRIVER, true);
        var node = world.nodes.get(0);
        assertThat(node.object().gpuHealthy()).isNotNull();
        after(world, "acting", () -> {
            node.unplugged = true;
            node.host.detach(Fleet.GPUS.get(0));
        });
        world.leave();
        world.settle();

        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.DEVICE_MISSING);
        assertThat(node.object().gpuHealthy()).isNull();
    }

    @Test
    void aFirstSetupGetsItsGpuLabelsOnceTheirDaemonSetIsAccepted() {
        var world = new World(1, Fleet.HOST_DRIVER, 1, false, trace);
        var node = world.nodes.get(0);
        after(world, "create gpunode-validator", () -> world.refusesDaemonSets = true);
        world.pulls.refuses = operand -> world.refusesDaemonSets;
        world.apply(Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of(Reason.OPERAND_REJECTED)))
                .isFalse();
        assertThat(node.object().gpuResources()).containsEntry("nvidia.com/gpu", 2L);
        assertThat(GpuLabelRules.on(node.object())).isEmpty();
        world.refusesDaemonSets = false;

        requireArrival(world);
        assertThat(GpuLabelRules.on(node.object())).containsKey("nvidia.com/gpu.product");
    }

    @Test
    void aRetryGetsPastAFirstTransitionWhoseRollbackFailed() {
        var world = firstSetupWhoseRollbackWillFail();
        var node = world.nodes.get(0);
        world.settle();
        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.TRANSITION_FAILED);
        node.writesFail = false;
        node.edit(NodeChange.NONE.annotate(WellKnownKeys.RETRY, "1"));

        requireArrival(world);
    }

    @Test
    void reapplyingWhatAFailedFirstSetupLeftDoesNotForgetTheFailure() {
        var world = firstSetupWhoseRollbackWillFail();
        var node = world.nodes.get(0);
        world.settle(Timeline.MINUTE);
        var failed = Safety.checkpoint(node).orElseThrow();
        assertThat(failed.applied().cards()).isEmpty();
        node.writesFail = false;

        world.cluster.deletePolicy(World.POLICY);
        world.settle();

        var reapplied = Safety.checkpoint(node).orElseThrow();
        assertThat(reapplied.history()).hasSizeGreaterThan(failed.history().size());
        assertThat(reapplied.failures()).map(Failure::revision).containsExactly(world.revision());
    }

    @Test
    void aDrainGoesOnAfterAPodThatNoWatchHasShown() {
        var world = oneNodeAt(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, false);
        var node = world.nodes.get(0);
        world.settle(Timeline.MINUTE);
        // The watch on pods.
        world.operator.watches().get(3).stall(5 * Timeline.MINUTE, true);
        var notebook = new ProtectedPod(world, node, ProtectedPod.BARE);
        node.lodgers.add(notebook);
        notebook.place();
        world.time.pass(10 * Timeline.SECOND);
        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);
        world.time.pass(4 * Timeline.MINUTE);
        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.DRAIN_BLOCKED);

        notebook.leave();

        requireArrival(world);
    }

    @Test
    void aGpuThatOurUnbindLockHidesFromNvidiaSmiStillGoesToPassthrough() {
        var world = oneNodeAt(Fleet.A100, Target.MIG_WITH_RESET, false);
        var node = world.nodes.get(0);
        after(world, "take the unbind lock", () -> node.kubelet.kill(Kubelet.AGENT, Timeline.SECOND));
        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);

        requireArrival(world);
        assertThat(trace).anyMatch(line -> line.endsWith("agent gpu-0 starts"));
    }

    @Test
    void aCacheThatMissesANewGpuNodeCausesNoStormOfConflicts() {
        var world = new World(1, Fleet.BARE, 1, false, trace);
        // The watches on GpuNodes and on Nodes.
        world.operator.watches().get(1).stall(6 * Timeline.MINUTE, false);
        after(
                world,
                "operator gpu-0 spec",
                () -> world.operator.watches().get(0).stall(6 * Timeline.MINUTE, false));
        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);
        world.busyFor(6 * Timeline.MINUTE);

        requireArrival(world);
        assertThat(trace).filteredOn(line -> line.contains("refused with 409")).hasSizeLessThan(10);
    }

    @Test
    void aPodWatchThatStallsPastTheTimeoutCausesNoRollbackAndNoStormOfMarkers() {
        var world = oneNodeAt(Fleet.BARE, Target.PASSTHROUGH, false);
        var node = world.nodes.get(0);
        after(world, "let a driver container start", () -> node.agent.pods.stall(6 * Timeline.MINUTE, true));
        world.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.busyFor(6 * Timeline.MINUTE);

        requireArrival(world);
        // Once in the transition, and once more when the watch has caught up.
        assertThat(trace)
                .filteredOn(line -> line.endsWith("write driver-ready"))
                .hasSize(2);
    }

    @Test
    void aCrashedDriverIsNotUnloadedUnderAnIdlePodThatTheAgentsWatchHasMissed() {
        var world = new World(1, Fleet.BARE, 1, false, null);
        var node = world.nodes.get(0);
        var plugin = OperandKind.DEVICE_PLUGIN.deployLabel();
        world.workloads = false;
        // With one of these pods in its stale cache, the agent would wait for that pod to end.
        Stream.of(
                        plugin,
                        OperandKind.TOOLKIT.deployLabel(),
                        Controllers.FOREIGN_LABEL,
                        OperandKind.FEATURE_DISCOVERY.deployLabel())
                .forEach(label -> node.wish(label, "false"));
        world.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle(Timeline.MINUTE);

        node.agent.pods.stall(3 * Timeline.MINUTE, false);
        world.cluster.putPod(node.name, Pods.of("job.idle", "idle", PodView.Use.GPU_POD, Set.of(), null), false);
        node.kubelet.devices.give("idle", node.kubelet.devices.present().get(0));
        node.kubelet.kill("gpunode-driver", Timeline.SECOND);
        world.time.pass(4 * Timeline.MINUTE);
        node.wish(OperandKind.TOOLKIT.deployLabel(), "true");
        world.busyFor(0);
        world.settle();

        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
        assertThat(node.kubelet.devices.given()).containsKey("idle");
    }

    @Test
    void aPluginThatOutlivesItsNodeObjectStillLearnsOfACardThatCameBack() {
        var world = new World(1, Fleet.BARE, 1, false, null);
        var node = world.nodes.get(0);
        world.workloads = false;
        world.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle(Timeline.MINUTE);
        node.host.detach(Fleet.GPUS.get(1));
        world.time.pass(Timeline.MINUTE);
        node.kubelet.kill("gpunode-device-plugin", Timeline.SECOND);
        world.time.pass(Timeline.MINUTE);

        world.cluster.deleteNode(node.name);
        world.time.pass(Timeline.SECOND);
        assertThat(node.host.attach(Fleet.GPUS.get(1))).isTrue();
        world.time.pass(10 * Timeline.SECOND);
        node.register();

        requireArrival(world);
    }

    @Test
    void aHostThatAFailedRollbackLeavesAtTheFailedRevisionDoesNotAdoptIt() {
        var world = oneNodeAt(Fleet.HOST_DRIVER, Target.HOST_SPLIT, false);
        var node = world.nodes.get(0);
        after(world, "back: The kubelet could not start", () -> {
            node.writesFail = true;
            world.time.after(Timeline.MINUTE, () -> node.writesFail = false);
        });
        world.apply(Target.CRASHING_PLUGIN, RolloutSettings.ONE_BY_ONE);
        world.settle();

        assertThat(Safety.checkpoint(node).orElseThrow().history())
                .anyMatch(past -> past.outcome() == PastTransition.Outcome.ROLLBACK_FAILED);
        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.TRANSITION_FAILED);
        new Verdict(world).requireAt(node, Target.HOST_SPLIT);
    }

    @Test
    void aNodeThatReturnsAfterItsPolicyHasGoneGetsItsOperandsBack() {
        var world = oneNodeAt(Fleet.BARE, Target.OLD_DRIVER, false);
        var node = world.nodes.get(0);
        world.cluster.deleteNode(node.name);
        world.cluster.delete(world.cluster.gpuNodes.get(node.name));
        world.cluster.podFacts(node.name).forEach(pod -> world.cluster.removePod(node.name, pod.name()));
        world.leave();
        world.time.pass(Timeline.MINUTE);
        List.copyOf(world.cluster.operandSets.values()).forEach(world.cluster::delete);
        assertThat(world.cluster.policies).isEmpty();
        node.register();

        requireArrival(world);
    }

    @Test
    void migThatAFailedRollbackLeftOnGoesWithTheNextTarget() {
        var world = new RecordedStart(Fleet.H100, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE, false)
                .world(1, false, null);
        var node = world.nodes.get(0);
        world.mayFail = true;
        world.strikes = (writer, written, place) -> {
            node.writesFail |= node.host.summary().migMode().containsValue(true);
            return WriteFault.NONE;
        };
        world.apply(Target.MIG_HALVES, RolloutSettings.ONE_BY_ONE);
        world.settle();
        assertThat(node.host.summary().migMode()).containsValue(true);

        world.strikes = (writer, written, place) -> WriteFault.NONE;
        node.writesFail = false;
        world.apply(Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
    }
}
