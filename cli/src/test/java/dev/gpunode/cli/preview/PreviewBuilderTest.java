package dev.gpunode.cli.preview;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.GPU_1;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static dev.gpunode.cli.Fleets.withHostSnapshot;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.cli.fleet.AffectedPod;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.preview.NodePreview.Outcome;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.node.EvictionBlocker;
import dev.gpunode.core.operand.DeployLabels;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PreviewBuilderTest {
    private static final String TAKE = "passthrough: {hostDriver: TakeOver}, ";
    private static final List<PodView> PODS = List.of(
            pod("train", PodView.Use.GPU_POD), pod("vm", PodView.Use.VIRTUAL_MACHINE), pod("web", PodView.Use.NONE));

    private static PodView pod(String name, PodView.Use use) {
        return TestPods.pod(name).namespace("ml").use(use).build();
    }

    private static Preview preview(ClusterSnapshot fleet, GpuNodePolicy policy) {
        return PreviewBuilder.of(fleet, List.of(policy), NOW).build(Map.of("gpu-1", PODS), DraFacts.NONE);
    }

    private static NodePreview one(String spec) {
        return preview(
                        fleet(List.of(), withHostSnapshot("gpu-1").label(DeployLabels.PREFIX + "dcgm", "true")),
                        policy("a", spec))
                .nodes()
                .get(0);
    }

    @Test
    void aClusterWithNoPolicyIsToldWhatWouldBeEvictedPausedAndWaitedFor() {
        var node = one(TAKE + "workload: Passthrough, rollout: {approval: Manual}");

        assertThat(node.steps()).startsWith("Bind " + GPU_0 + " to vfio-pci", "Bind " + GPU_1 + " to vfio-pci");
        var vmWaits = EvictionBlocker.of(
                        PODS.get(1),
                        policy("a", "workload: Container").getSpec().rollout(),
                        NOW)
                .orElseThrow()
                .why();
        assertThat(vmWaits).contains("spec.rollout.virtualMachines");
        assertThat(node.pods())
                .containsExactly(
                        new AffectedPod("ml/train", false, true, true, null),
                        new AffectedPod("ml/vm", true, false, true, vmWaits));
        assertThat(node.pauses()).containsExactly(DeployLabels.PREFIX + "dcgm");
        assertThat(node.waits()).extracting(StatusReason::reason).containsExactly(Reason.AWAITING_APPROVAL);
        assertThat(node.firstSetUp()).isFalse();
    }

    @Test
    void nodesAreGroupedAlthoughTheirMessagesNameThem() {
        var fleet = fleet(List.of(), withHostSnapshot("gpu-2"), withHostSnapshot("gpu-3"));
        assertThat(preview(fleet, policy("a", "workload: Passthrough")).render(NOW, false))
                .containsOnlyOnce("HostDriverPresent")
                .contains("The same applies to gpu-3.");
    }

    @Test
    void onASplitItDoesNotClaimToKnowWhosePodsLeave() {
        var node = one(TAKE + "workload: Container, gpus: [{match: {indexes: [1]}, workload: Passthrough}]");

        assertThat(node.scope()).containsExactly(PciAddress.parse(GPU_1));
        assertThat(node.pods()).hasSize(2).noneMatch(AffectedPod::certain);
        assertThat(one("workload: Container").pods()).isEmpty();
    }

    @Test
    void theAgentsAndTheOperatorsRefusalsBothShow() {
        assertThat(one("workload: Passthrough").blockers())
                .extracting(StatusReason::reason)
                .containsExactly(Reason.HOST_DRIVER_PRESENT);
        assertThat(one("workload: Container, gpus: [{match: {deviceIds: ['10de:2330']}, workload: Unmanaged}]")
                        .blockers())
                .extracting(StatusReason::reason)
                .containsExactly(Reason.NO_GPU_MATCHED);
        assertThat(one("workload: Container, gpus: [{match: {deviceIds: ['10de:1eb1']}, workload: Unmanaged}]")
                        .outcome())
                .isEqualTo(Outcome.UNCHANGED);

        var rival = policy("a", "workload: Container");
        rival.getMetadata().setName("b");
        var tie = preview(fleet(List.of(rival), withHostSnapshot("gpu-1")), policy("a", "workload: Container"));
        assertThat(tie.nodes().get(0).blockers())
                .extracting(StatusReason::reason)
                .containsExactly(Reason.POLICY_CONFLICT);
        assertThat(tie.canProceed()).isFalse();
    }

    @Test
    void aNodeWithNoUsableHostSnapshotIsUnknownAndNeverUnchanged() {
        var policy = policy("a", "workload: Unmanaged");
        var preview = preview(
                fleet(
                        List.of(policy),
                        new Machine("a").label("pool", "a"),
                        withHostSnapshot("b").report("survey", "AAAA"),
                        withHostSnapshot("c").report("bootId", "earlier"),
                        withHostSnapshot("d").under(policy).journal(true, Map.of())),
                policy);

        assertThat(preview.nodes()).hasSize(4).allMatch(node -> node.outcome() == Outcome.UNKNOWN);
        assertThat(preview.canProceed()).isFalse();
    }

    @Test
    void equalNodesAreDescribedOnceAndOneThatLosesItsPolicyIsNamed() {
        var earlier = policy("old", "workload: Container");
        earlier.getMetadata().setName("a");
        var fleet = fleet(
                List.of(earlier),
                withHostSnapshot("gpu-2"),
                withHostSnapshot("gpu-3"),
                withHostSnapshot("gpu-4").label("pool", "old"),
                withHostSnapshot("gpu-5").label("pool", "other"));

        assertThat(preview(fleet, policy("a", "workload: Container, rollout: {approval: Manual}"))
                        .render(NOW, false))
                .contains(
                        "gpu-2 would change",
                        "a first setup starts at once",
                        "The same applies to gpu-3.",
                        "gpu-4 would not change\n  No policy would select it any more.")
                .doesNotContain("gpu-5")
                .endsWith("2 to change, 1 unchanged, 0 blocked. Nothing was written.\n");
    }

    @Test
    void anEditThatStartsNoRevisionStillSaysThatItWouldRepairAFaultyNode() {
        var fleet = fleet(List.of(), withHostSnapshot("gpu-1").faults(Fleets.xid(48, FaultClass.RESET)));
        assertThat(preview(
                                fleet,
                                policy(
                                        "a",
                                        "workload: Container, health: {action: Repair}, rollout: {reboots: Allowed}"))
                        .render(NOW, false))
                .contains("The node has Xid 48", "a reboot drains the whole node");
        assertThat(preview(fleet, policy("a", "workload: Container")).render(NOW, false))
                .contains("it is not repaired");
    }

    @Test
    void aSoakIsPartOfThePlan() {
        var fleet = fleet(List.of(), withHostSnapshot("gpu-2"), withHostSnapshot("gpu-3"));
        var pods = Map.of("gpu-2", PODS, "gpu-3", PODS);
        var preview = PreviewBuilder.of(
                        fleet, List.of(policy("a", TAKE + "workload: Passthrough, rollout: {soak: 20m}")), NOW)
                .build(pods, DraFacts.NONE);
        assertThat(preview.render(NOW, false)).contains("must stay healthy for 20m");
    }

    @Test
    void onANodeWithOnlyMigInstancesDraServesNoWholeGpu() {
        var mig = Map.of("enabled", true, "offered", Map.of(), "present", Map.of());
        var gpus = Stream.of(GPU_0, GPU_1)
                .map(address -> Map.of("address", address, "deviceId", "10de:1eb1", "mig", mig))
                .toList();
        var demand = new DraFacts.Demand("ml/train", List.of("nvidia.com/gpu"), false);
        var facts = new DraFacts(
                Map.of(),
                Map.of("nvidia.com/gpu", DraFacts.GPU_CLASS),
                DraFacts.Gap.NO_FEATURE,
                Map.of("gpu-1", List.of(demand)));
        var builder = PreviewBuilder.of(
                fleet(List.of(), withHostSnapshot("gpu-1").report("gpus", gpus)),
                List.of(policy("a", "workload: Container, allocation: Dra")),
                NOW);
        assertThat(builder.build(Map.of(), facts).render(NOW, false)).contains("the node has only MIG instances");
    }
}
