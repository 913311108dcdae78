package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.MINUTE;
import static dev.gpunode.lab.sweep.Timeline.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.lab.simulator.host.Errno;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** What a node does by itself when a change fails, or when its host or its Node changes under it. */
class RecoveryTest {
    private static final Map<String, Long> BOTH_GPUS = Map.of("nvidia.com/gpu", 2L);
    private static final String GPU = Fleet.GPUS.get(1);

    private final List<String> trace = new ArrayList<>();
    private World world;
    private SimNode node;

    private void start(Fleet fleet, int size, Target target, RolloutSettings pace) {
        world = new RecordedStart(fleet, size, target, pace, false).world(1, false, trace);
        world.mayFail = true;
        node = world.nodes.get(0);
        world.nodes.forEach(each -> each.kubelet.wake());
        world.time.pass(10 * SECOND);
    }

    private AgentReport report() {
        return world.cluster.gpuNodes.get(node.name).getStatus().report();
    }

    private Condition ready() {
        return Condition.find(world.cluster.gpuNodes.get(node.name).getStatus().conditions(), Condition.READY)
                .orElseThrow();
    }

    private List<Outcome> outcomes() {
        return report().history().stream()
                .filter(past -> past.revision().equals(world.revision()))
                .map(PastTransition::outcome)
                .toList();
    }

    private List<PodView> jobs() {
        return world.cluster.podFacts(node.name).stream()
                .filter(pod -> pod.use() != PodView.Use.NONE && !pod.terminating())
                .toList();
    }

    private void passUntil(String words) {
        for (int i = 0; i < 600 && trace.stream().noneMatch(line -> line.contains(words)); i++) {
            world.time.pass(SECOND);
        }
        assertThat(trace).anyMatch(line -> line.contains(words));
    }

    private void requireArrival() {
        world.busyFor(0);
        world.settle();
        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
    }

    @Test
    void aPluginThatCrashesIsRolledBackOnceAndHaltsTheRollout() {
        start(Fleet.HOST_DRIVER, 2, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        var jobs = jobs();

        world.apply(Target.CRASHING_PLUGIN, RolloutSettings.ONE_BY_ONE);
        world.settle();

        assertThat(world.nodes.stream().map(new Verdict(world)::reason).toList())
                .containsExactlyInAnyOrder(Reason.TRANSITION_FAILED, Reason.ROLLOUT_HALTED);
        assertThat(world.cluster.policies.get(World.POLICY).getStatus().failedNodes())
                .isOne();
        assertThat(world.nodes).allMatch(each -> each.object().gpuResources().equals(BOTH_GPUS));
        assertThat(jobs()).isNotEmpty().isEqualTo(jobs);
        node = world.nodes.stream()
                .filter(each -> new Verdict(world).reason(each) == Reason.TRANSITION_FAILED)
                .findFirst()
                .orElseThrow();
        assertThat(outcomes()).containsExactly(Outcome.ROLLED_BACK);
    }

    @Test
    void aRollbackEndsOnlyWhenTheGpusAreAdvertisedAgain() {
        start(Fleet.BARE, 1, Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);

        world.apply(Target.BROKEN_DRIVER, RolloutSettings.ONE_BY_ONE);
        for (int i = 0; i < 6000 && outcomes().isEmpty(); i++) {
            world.time.pass(SECOND / 10);
        }

        assertThat(outcomes()).containsExactly(Outcome.ROLLED_BACK);
        assertThat(node.object().gpuResources()).isEqualTo(BOTH_GPUS);
    }

    @Test
    void revertingThePolicyEndsTheWaitForAPodThatDoesNotStart() {
        start(Fleet.HOST_DRIVER, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        world.apply(Target.CRASHING_PLUGIN, RolloutSettings.ONE_BY_ONE);
        passUntil("OperandNotReady: The device-plugin is not running");

        world.apply(Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        requireArrival();

        assertThat(report().history())
                .last()
                .extracting(PastTransition::cause)
                .asString()
                .contains("when the policy moved");
    }

    @Test
    void aFaultThatPassesIsRetriedWhileTheOtherNodeWaits() {
        start(Fleet.HOST_DRIVER, 2, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        node.host.setProbeResult("vfio-pci", GPU, Errno.EIO);
        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);
        passUntil("TransitionFailed");
        world.time.pass(10 * SECOND);
        assertThat(ready().message()).contains("retry 1 of 3");

        node.host.setProbeResult("vfio-pci", GPU, Errno.OK);
        requireArrival();

        assertThat(outcomes()).containsExactly(Outcome.ROLLED_BACK, Outcome.SUCCEEDED);
    }

    @Test
    void aFaultThatStaysIsRetriedThreeTimes() {
        start(Fleet.HOST_DRIVER, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        node.host.setProbeResult("vfio-pci", GPU, Errno.EIO);

        world.apply(Target.PASSTHROUGH, RolloutSettings.ONE_BY_ONE);
        world.settle(120 * MINUTE);

        assertThat(outcomes()).hasSize(4).containsOnly(Outcome.ROLLED_BACK);
        assertThat(ready().message()).contains("Fix the cause");
        assertThat(node.object().gpuResources()).isEqualTo(BOTH_GPUS);
    }

    @Test
    void aCardWhoseRemovalWaitsIsNamedWithItsHolderAndTheOtherServes() {
        start(Fleet.HOST_DRIVER, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE);
        var history = report().history();

        node.host.detach(GPU);
        world.time.pass(15 * SECOND);

        assertThat(ready().message()).contains(GPU, "being removed", "nvidia-persistenced.service");
        world.settle();
        assertThat(node.object().gpuResources()).containsEntry("nvidia.com/gpu", 1L);
        assertThat(node.object().hasJournal()).isFalse();
        assertThat(report().history()).isEqualTo(history);
    }

    @Test
    void aCardThatWentAndCameBackUnseenIsAdvertisedAgain() {
        world = new RecordedStart(Fleet.BARE, 1, Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE, false)
                .world(1, false, trace);
        node = world.nodes.get(0);
        node.kubelet.keepAgentDown(1);
        jobs().forEach(job -> world.cluster.deletePod(node.name, job));
        world.workloads = false;
        node.host.detach(GPU);
        node.kubelet.kill("gpunode-device-plugin", SECOND);
        world.time.pass(MINUTE);
        assertThat(node.host.attach(GPU)).isTrue();
        world.time.pass(MINUTE);
        assertThat(node.object().gpuResources()).containsEntry("nvidia.com/gpu", 1L);

        node.kubelet.keepAgentDown(-1);
        requireArrival();

        assertThat(node.object().gpuResources()).isEqualTo(BOTH_GPUS);
    }

    @Test
    void theDriverRootOutlastsTheWorkloadOfANodeThatRegistersAgain() {
        start(Fleet.BARE, 1, Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.apply(Target.OLD_DRIVER, RolloutSettings.PATIENT);
        var jobs = jobs();
        trace.clear();

        node.recreated = true;
        world.cluster.deleteNode(node.name);
        node.register();
        world.busyFor(0);
        world.settle();

        assertThat(jobs()).isNotEmpty().isEqualTo(jobs);
        assertThat(node.host.hasDriverRoot()).isTrue();
        assertThat(trace).noneMatch(line -> line.contains("unmount") || line.contains("renew the driver root"));
        assertThat(ready().message()).contains(jobs.get(0).name());

        world.cluster.deletePod(node.name, jobs.get(0));
        requireArrival();
    }

    @Test
    void aNodeWithNoPolicyIsDrainedToReapplyItsTarget() {
        start(Fleet.MDEV, 1, Target.SMALL_VGPUS, RolloutSettings.ONE_BY_ONE);
        world.leave();
        world.settle();
        assertThat(jobs()).isNotEmpty();

        node.kubelet.kill("gpunode-vgpu-manager", 10 * SECOND);
        requireArrival();

        assertThat(trace).filteredOn(line -> line.contains(" evict ")).hasSize(1);
    }

    @Test
    void aNodeWithNoPolicyKeepsAVirtualMachineThatItsPolicyWasLastSetToWaitFor() {
        start(Fleet.MDEV, 1, Target.SMALL_VGPUS, RolloutSettings.ONE_BY_ONE);
        world.apply(Target.SMALL_VGPUS, RolloutSettings.PATIENT);
        world.settle();
        world.leave();
        world.pace = RolloutSettings.ONE_BY_ONE;
        world.settle();
        var jobs = jobs();

        node.kubelet.kill("gpunode-vgpu-manager", 10 * SECOND);
        world.time.pass(10 * MINUTE);

        assertThat(jobs()).isNotEmpty().isEqualTo(jobs);
        assertThat(new Verdict(world).reason(node)).isEqualTo(Reason.WAITING_FOR_VIRTUAL_MACHINES);
        assertThat(node.object().taintedBy()).isEmpty();
    }

    @Test
    void aNodeWhoseNewRevisionHasFailedIsDrainedToReapplyTheOldOne() {
        start(Fleet.BARE, 1, Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.apply(Target.BROKEN_DRIVER, RolloutSettings.ONE_BY_ONE);
        world.settle();
        assertThat(jobs()).isNotEmpty();

        node.recreated = true;
        world.cluster.deleteNode(node.name);
        node.register();
        world.busyFor(0);
        world.settle();

        assertThat(outcomes()).containsExactly(Outcome.ROLLED_BACK);
        assertThat(node.object().gpuResources()).isEqualTo(BOTH_GPUS);
    }
}
