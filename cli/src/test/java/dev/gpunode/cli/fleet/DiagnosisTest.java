package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.DeployLabels;
import java.util.List;
import org.junit.jupiter.api.Test;

class DiagnosisTest {
    private static Diagnosis why(GpuNodePolicy policy, Machine... machines) {
        var fleet = fleet(List.of(policy), machines);
        return Diagnosis.of(fleet, fleet.requireNode("gpu-1"), List.of(), NOW);
    }

    @Test
    void everyObstacleIsNamedAtOnceWithItsCommand() {
        var policy = policy(
                "a",
                "workload: Passthrough, rollout: {suspend: true, approval: Manual, windows: [{start: '22:00', duration: 1h}]}");
        var node = new Machine("gpu-1")
                .under(policy)
                .annotate(WellKnownKeys.HOLD, "true")
                .label(DeployLabels.PREFIX + "dcgm", "paused-for-mig-change")
                .blocked(
                        StatusReason.of(Reason.NO_IOMMU, "It has no IOMMU."),
                        StatusReason.of(
                                Reason.HOST_DRIVER_PRESENT,
                                "It is bound.",
                                Remedy.set("spec.passthrough.hostDriver", "TakeOver")));

        var diagnosis = why(policy, node);

        assertThat(diagnosis.allClear()).isFalse();
        assertThat(diagnosis.blockers())
                .extracting(blocker -> blocker.reason() + ": " + String.join("; ", blocker.commands()))
                .containsExactly(
                        "NoIommu: ",
                        "HostDriverPresent: kubectl patch gnp a --type merge -p '{\"spec\":{\"passthrough\":{\"hostDriver\":\"TakeOver\"}}}'",
                        "ForeignPause: kubectl gpunode repair gpu-1",
                        "Suspended: kubectl annotate node gpu-1 gpunode.dev/hold-",
                        "Suspended: kubectl patch gnp a --type merge -p '{\"spec\":{\"rollout\":{\"suspend\":false}}}'",
                        "AwaitingApproval: kubectl gpunode approve a --revision "
                                + policy.getSpec().revision(),
                        "OutsideWindow: kubectl edit gnp a");
        assertThat(diagnosis.render(NOW, false))
                .contains("NoIommu, since 2030-01-07T11:55:00Z (5m ago)\n  It has no IOMMU.\n");
    }

    @Test
    void aWarningIsShownBesideTheBlockers() {
        var policy = policy("a", "workload: Container");
        var warning = StatusReason.of(Reason.NO_DRIVER_IMAGE, "There is no image.");
        var diagnosis = why(policy, new Machine("gpu-1").under(policy).report("warnings", List.of(warning)));

        assertThat(diagnosis.warnings()).containsExactly(warning);
        assertThat(diagnosis.render(NOW, false)).contains("Warning NoDriverImage\n  There is no image.");
    }

    @Test
    void aWaitForTheBudgetNamesWhoHasIt() {
        var policy = policy("a", "workload: Passthrough");
        var diagnosis = why(
                policy,
                new Machine("gpu-1").under(policy).requesting().state(Reason.WAITING_FOR_BUDGET, "It waits its turn."),
                new Machine("gpu-2").under(policy).report("serving", false),
                new Machine("gpu-3").under(policy),
                new Machine("other").report("serving", false));

        assertThat(diagnosis.blockers()).singleElement().satisfies(blocker -> {
            assertThat(blocker.message()).endsWith("These nodes are changing or unavailable: gpu-2.");
            assertThat(blocker.commands()).containsExactly("kubectl gpunode why gpu-2");
        });
    }

    @Test
    void aReportFromBeforeARebootIsNotBelieved() {
        var policy = policy("a", "workload: Passthrough");
        var node = new Machine("gpu-1")
                .under(policy)
                .blocked(StatusReason.of(Reason.NO_IOMMU, "None."))
                .report("bootId", "earlier")
                .agent(Reason.WAITING_FOR_AGENT);

        assertThat(why(policy, node).blockers())
                .extracting(Diagnosis.Blocker::reason)
                .containsExactly(Reason.WAITING_FOR_AGENT);
    }

    @Test
    void aSuspendedRolloutDoesNotBlockAConvergedNode() {
        var policy = policy("a", "workload: Container, rollout: {suspend: true}");

        assertThat(why(policy, new Machine("gpu-1").under(policy).applied(GPU_0).state(Reason.CONVERGED, "Fine."))
                        .allClear())
                .isTrue();
    }

    private static Diagnosis drainOf(String rollout, PodView... pods) {
        var policy = policy("a", "workload: Passthrough, rollout: {" + rollout + "}");
        var fleet = fleet(List.of(policy), new Machine("gpu-1").under(policy).requesting());
        return Diagnosis.of(fleet, fleet.requireNode("gpu-1"), List.of(pods), NOW);
    }

    @Test
    void listsOnlyThePodsThatMustLeave() {
        var diagnosis = drainOf(
                "",
                TestPods.job("train"),
                TestPods.job("spared"),
                TestPods.pod("web").use(PodView.Use.NONE).build());

        assertThat(diagnosis.pods()).containsExactly(new AffectedPod("ns/train", false, true, true, null));
        assertThat(diagnosis.render(NOW, false)).endsWith("Pods that must leave the node:\n  Evicts  ns/train\n");
    }

    @Test
    void noPodIsEvictedWhileAnotherIsAwaited() {
        var diagnosis = drainOf(
                "",
                TestPods.job("train"),
                TestPods.virtualMachine("vm"),
                TestPods.job("bare", Protection.BARE_PODS),
                TestPods.terminating("old", NOW));

        assertThat(diagnosis.render(NOW, false))
                .containsSubsequence(
                        "Evicts  ns/train, after the awaited pods have gone",
                        "Awaits  the VM in ns/vm (",
                        "spec.rollout.virtualMachines",
                        "Awaits  ns/bare (",
                        "BarePods",
                        "Awaits  ns/old (already terminating)");
    }

    @Test
    void thePolicyDecidesWhichPodsAreEvicted() {
        var pods = new PodView[] {TestPods.virtualMachine("vm"), TestPods.job("bare", Protection.BARE_PODS)};

        assertThat(drainOf("virtualMachines: Shutdown, alsoEvict: [BarePods]", pods)
                        .pods())
                .extracting(AffectedPod::evicted)
                .containsExactly(true, true);
        assertThat(drainOf("pods: Wait", TestPods.job("train")).pods())
                .extracting(AffectedPod::evicted)
                .containsExactly(false);
    }

    @Test
    void aDrainAtItsEvictionLimitEvictsNothingAndOffersARetry() {
        var policy = policy("a", "workload: Passthrough");
        var log = """
                {"formatVersion": 1, "revision": "%s", "retry": "", "rounds": 3, "tolerant": 0,
                 "latest": {"grant": "g0", "at": "%s", "pods": [], "mayReturn": false}}""".formatted(policy.revision(), NOW);
        var node = new Machine("gpu-1").under(policy).requesting().annotate(WellKnownKeys.EVICTIONS, log);
        var fleet = fleet(List.of(policy), node.state(Reason.DRAIN_BLOCKED, "It is blocked."));

        var diagnosis = Diagnosis.of(fleet, fleet.requireNode("gpu-1"), List.of(TestPods.job("train")), NOW);

        assertThat(diagnosis.render(NOW, false))
                .contains("$ kubectl gpunode retry gpu-1", "Awaits  ns/train (this change has reached its maximum");
    }
}
