package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.core.operand.DeployLabels;
import java.util.List;
import org.junit.jupiter.api.Test;

class DiagnosisTest {
    private static Diagnosis why(GpuNodePolicy policy, Machine... machines) {
        var fleet = fleet(List.of(policy), machines);
        return Diagnosis.of(fleet, fleet.member("gpu-1").orElseThrow(), NOW);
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
                                "It is bound. Set spec.passthrough.hostDriver: TakeOver to move it."));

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
        assertThat(diagnosis.page(NOW).render(false))
                .contains("NoIommu, since 2030-01-07T11:55:00Z (5m ago)\n  It has no IOMMU.\n");
    }

    @Test
    void aWarningIsShownBesideTheBlockers() {
        var policy = policy("a", "workload: Container");
        var warning = StatusReason.of(Reason.NO_DRIVER_IMAGE, "There is no image.");
        var diagnosis = why(policy, new Machine("gpu-1").under(policy).report("warnings", List.of(warning)));

        assertThat(diagnosis.warnings()).containsExactly(warning);
        assertThat(diagnosis.page(NOW).render(false)).contains("Warning NoDriverImage\n  There is no image.");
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
            assertThat(blocker.message()).endsWith("Changing or down now: gpu-2.");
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

        assertThat(why(policy, node).blockers()).extracting(Blocker::reason).containsExactly(Reason.WAITING_FOR_AGENT);
    }

    @Test
    void aClosedGateIsNothingToANodeThatHasArrived() {
        var policy = policy("a", "workload: Container, rollout: {suspend: true}");

        assertThat(why(policy, new Machine("gpu-1").under(policy).applied(GPU_0).state(Reason.CONVERGED, "Fine."))
                        .allClear())
                .isTrue();
    }

    @Test
    void anApprovalIsForTheRevisionThatWasReviewed() {
        var manual = policy("a", "workload: Container, rollout: {approval: Manual}");
        var fleet = fleet(List.of(manual));
        var revision = manual.getSpec().revision();

        assertThat(Approval.of(fleet, manual, "0123456789").outcome()).isEqualTo(Approval.Outcome.REFUSED);
        assertThat(Approval.of(fleet, manual, revision).patch())
                .isEqualTo("{\"spec\":{\"rollout\":{\"approvedRevision\":\"" + revision + "\"}}}");
        assertThat(Approval.of(fleet, policy("a", "workload: Container"), null).outcome())
                .isEqualTo(Approval.Outcome.UNCHANGED);
    }
}
