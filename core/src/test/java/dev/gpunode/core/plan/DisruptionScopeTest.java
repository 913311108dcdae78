package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.Intent;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What the steps of a transition disrupt, and when that needs a grant. */
class DisruptionScopeTest extends PlanFixture {
    private static final String SPLIT = TAKE_OVER + SECOND_FOR_VMS;
    private static final String GPU_0 = "nvidia.com/gpu=GPU-0";

    static Stream<Arguments> scope() {
        Consumer<PlanFixture> managed = n -> {
            n.host.gpu(SECOND, H100, null);
            n.run(MANAGED);
        };
        Consumer<PlanFixture> hostStack = n -> {
            n.twoGpusOnHostDriver();
            n.run("");
        };
        Consumer<PlanFixture> sharedService = n -> n.host.process("nvidia-imex", "nvidia-imex.service", null);
        return Stream.of(
                row("an add-on", managed, MANAGED + "\ndevicePlugin: {version: v9}", List.of(), false),
                row("the toolkit", managed, MANAGED + "\ntoolkit: {version: v9}", List.of(GPU, SECOND), false),
                row("the driver", managed, "driver: {version: 580.82.07}", List.of(GPU, SECOND), true),
                row(
                        "the other GPU, with a restart of the toolkit",
                        managed,
                        MANAGED + SECOND_FOR_VMS,
                        List.of(SECOND),
                        false),
                row("the other GPU", hostStack, SPLIT, List.of(SECOND), false),
                row(
                        "the other GPU, with a shared service",
                        hostStack.andThen(sharedService),
                        SPLIT,
                        List.of(GPU, SECOND),
                        true),
                row("both GPUs", hostStack, PASSTHROUGH + TAKE_OVER, List.of(GPU, SECOND), true));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void scope(Consumer<PlanFixture> setUp, String policy, List<String> drained, boolean podOnFirstGpuIsAtRisk) {
        setUp.accept(this);
        addPod("job", PodView.Use.GPU_POD, GPU_0);
        var scope = transition(policy).scope();
        assertThat(scope.request("r").gpus()).map(PciAddress::toString).isEqualTo(drained);
        assertThat(scope.podsAtRisk()).hasSize(podOnFirstGpuIsAtRisk ? 1 : 0);
    }

    @Test
    void onlyPodsThatAreKnownToBeOnGpusThatStayAreSpared() {
        twoGpusOnHostDriver();
        addPod("stays", PodView.Use.GPU_POD, GPU_0 + "::3");
        addPod("moves", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-1");
        addPod("unlisted", PodView.Use.GPU_POD);
        addPod("mig", PodView.Use.GPU_POD, "nvidia.com/gpu=MIG-b");
        var shared = SPLIT + "\nsharing: {strategy: TimeSlicing, replicas: 4}";
        assertThat(transition(shared).scope().request("r").spared()).containsExactly("stays");
        host.allocations.clear();
        assertThat(transition(shared).scope().request("r").spared()).isEmpty();
    }

    @Test
    void theScopeHasExactlyTheUsersOfTheGpusThatMove() {
        twoGpusOnHostDriver().process("train", null, "kubelet-renamed-moves", "/dev/nvidia1");
        addPod("rdma", PodView.Use.GPU_POD, GPU_0, "rdma/hca=129");
        addPod("own-rdma", PodView.Use.GPU_POD, GPU_0, "example.com/hca=129");
        addPod("nic-vm", PodView.Use.VIRTUAL_MACHINE, "nvidia.com/sriov=0000:03:00.2");
        addPod("disk-vm", PodView.Use.VIRTUAL_MACHINE, "example.com/nvme=77");
        addPod("renamed-stays", PodView.Use.NONE, "example.com/card=GPU-0");
        addPod("renamed-moves", PodView.Use.NONE, "example.com/card=GPU-1");
        addPod("moves", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-1", "rdma/hca=1");
        var scope = transition(SPLIT).scope();
        assertThat(pods)
                .filteredOn(pod -> pod.isInScopeOf(scope.request("r")))
                .map(PodView::name)
                .containsExactly("renamed-moves", "moves");
        assertThat(scope.podsAtRisk()).map(PodView::name).containsExactly("renamed-moves", "moves");
        assertThat(scope.clients().finding(WHERE).orElseThrow().message()).contains("pod ns/renamed-moves");
    }

    @Test
    void aVmIsKnownByTheIommuGroupOfItsGpu() {
        host.withHostStack().gpu(SECOND, H100, null);
        run(PASSTHROUGH);
        host.process("qemu", null, "kubelet-leaves", "/dev/vfio/65");
        addPod("leaves", PodView.Use.VIRTUAL_MACHINE, "nvidia.com/GH100=65");
        addPod("stays", PodView.Use.VIRTUAL_MACHINE, "nvidia.com/GH100=129");
        var scope = transition(SPLIT).scope();
        assertThat(scope.request("r").spared()).containsExactly("stays");
        assertOnly(scope.blocker(WHERE, scope.clients()).stream().toList(), Reason.DEVICE_IN_USE, GPU, "pod ns/leaves");
    }

    static Stream<Arguments> grant() {
        Consumer<PlanFixture> idle = n -> {};
        Consumer<PlanFixture> job = n -> n.addPod("job", PodView.Use.GPU_POD, GPU_0);
        Consumer<PlanFixture> service = n -> n.host.process("dcgm", "dcgm.service", null);
        Consumer<PlanFixture> draPlugin = n -> {
            n.pods.add(TestPods.pod("claimer").use(PodView.Use.CLAIMS).build());
            n.pods.add(TestPods.pod("dra")
                    .use(PodView.Use.NONE)
                    .gates(Set.of(DeployLabels.DRA_PLUGIN))
                    .build());
            n.host.process("plugin", null, "dra", "/dev/nvidia0");
        };
        return Stream.of(
                row("a first setup", idle, Intent.APPLY, true, false),
                row("a first setup under a pod", job, Intent.APPLY, true, true),
                row("a first setup that stops a service", service, Intent.APPLY, true, true),
                row("a later revision", idle, Intent.APPLY, false, true),
                row("a reapply", service, Intent.REAPPLY, false, false),
                row("a reapply under a pod", job, Intent.REAPPLY, false, true),
                row("a reapply under a DRA plugin with claims", draPlugin, Intent.REAPPLY, false, true),
                row("a rollback", job, Intent.REVERT, false, false));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void grant(Consumer<PlanFixture> setUp, Intent intent, boolean nodeIsUnused, boolean isNeeded) {
        twoGpusOnHostDriver();
        setUp.accept(this);
        var requirement = GrantRequirement.of(intent, transition(PASSTHROUGH + TAKE_OVER), WHERE, nodeIsUnused);
        assertThat(requirement.isNeeded()).isEqualTo(isNeeded);
        assertThat(requirement.causes()).hasSize(isNeeded && intent == Intent.REAPPLY ? 1 : 0);
    }

    @Test
    void aReapplyNeverStopsARunningDriverWithoutAGrant() {
        run(MANAGED);
        labels.put(OperandKind.DRIVER.revisionLabel(), "another");
        var transition = transition(planner().toReapply(past.applied()));
        assertOnly(
                GrantRequirement.of(Intent.REAPPLY, transition, WHERE, false).causes(),
                Reason.OPERAND_NOT_READY,
                "needs a grant");
    }
}
