package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.GPU_1;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.failed;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static dev.gpunode.cli.Fleets.xid;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets.Machine;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class FleetHealthTest {
    private final GpuNodePolicy policy = policy("a", "workload: Container, health: {action: Repair}");
    private final Machine node = new Machine("gpu-1").under(policy).applied(GPU_0, GPU_1);

    private ClusterSnapshot cluster() {
        return fleet(List.of(policy), node);
    }

    private FleetHealth health() {
        return FleetHealth.of(cluster().nodes());
    }

    private Diagnosis why() {
        return Diagnosis.of(cluster(), cluster().requireNode("gpu-1"), List.of(), NOW);
    }

    @Test
    void showsFaultsRepairsAndNotices() {
        node.faults(xid(48, FaultClass.RESET))
                .health("repairs", List.of(failed(Purpose.RESET, null)))
                .health("notices", List.of(xid(13, FaultClass.IGNORE)))
                .health("skippedRecords", 2)
                .quarantined()
                .unhealthy(Reason.NEEDS_SERVICE, "It needs service.");
        assertThat(health().render(NOW, false).replaceAll(" +", " "))
                .containsSubsequence(
                        "gpu-1 a Repair NeedsService yes",
                        "gpu-1 " + GPU_1 + " Xid 48 Reset 10m it broke",
                        "gpu-1 " + GPU_1 + " Reset Failed 5m It refused.",
                        "gpu-1 " + GPU_1 + " Xid 13 10m",
                        "It needs service.",
                        "2 damaged records");
    }

    @Test
    void aNoticeIsNoFaultAndAFleetFullOfThemIsCutShort() {
        node.health("notices", Collections.nCopies(40, xid(13, FaultClass.IGNORE)));
        assertThat(health().allHealthy()).isTrue();
        assertThat(health().render(NOW, false)).contains("There are 8 more.");
    }

    @Test
    void aNodeThatNobodyWatchesIsNeverHealthy() {
        var cluster = fleet(
                List.of(),
                new Machine("earlier-release"),
                new Machine("lost").faults().agent(Reason.AGENT_LOST),
                new Machine("rebooted").faults().report("bootId", "old"),
                new Machine("unreadable").health("logProblem", "denied"));
        var health = FleetHealth.of(cluster.nodes());
        assertThat(health.nodes()).hasSize(4).allMatch(each -> each.state() == HealthStatus.State.UNKNOWN);
        assertThat(health.allHealthy()).isFalse();
    }

    @Test
    void anUnreadableLogIsOnlyAWarningInWhy() {
        node.health("logProblem", "denied").state(Reason.CONVERGED, "Fine.");
        assertThat(why().allClear()).isTrue();
        assertThat(why().warnings()).extracting(StatusReason::reason).containsExactly(Reason.HOST_UNREADABLE);
    }

    @Test
    void statusMarksTheFaultyGpuAndWhatTheNodeWaitsFor() {
        node.faults(xid(48, FaultClass.RESET))
                .quarantined()
                .requesting(Purpose.RESET)
                .state(Reason.WAITING_FOR_BUDGET, "It waits.");
        var status = FleetStatus.of(List.of(), cluster().nodes(), NOW);
        assertThat(status.render(NOW, false))
                .contains("WaitingForBudget (for a reset, quarantined)")
                .containsOnlyOnce("Container (Xid 48)");
        assertThat(status.nodes().get(0).gpus())
                .extracting(NodeStatus.Gpu::faults)
                .containsExactly(List.of(), List.of("Xid 48"));
    }

    @Test
    void whyNamesTheFaultBehindAWaitAndNoGateThatARepairIgnores() {
        var manual = policy(
                "a", "workload: Container, health: {action: Repair}, rollout: {approval: Manual, suspend: true}");
        node.under(manual)
                .faults(xid(48, FaultClass.RESET))
                .unhealthy(Reason.GPU_UNHEALTHY, "It broke.")
                .requesting(Purpose.RESET)
                .state(Reason.WAITING_FOR_BUDGET, "It waits.");
        var cluster = fleet(List.of(manual), node);
        var why = Diagnosis.of(cluster, cluster.requireNode("gpu-1"), List.of(), NOW);
        assertThat(why.blockers())
                .extracting(Diagnosis.Blocker::reason)
                .containsExactly(Reason.WAITING_FOR_BUDGET, Reason.GPU_UNHEALTHY, Reason.SUSPENDED);
        assertThat(why.render(NOW, false)).contains("It waits for a reset.");
    }

    @Test
    void whyOffersARebootOnlyIfOneMayHelp() {
        node.faults(xid(79, FaultClass.REBOOT)).unhealthy(Reason.NEEDS_SERVICE, "No reboots.");
        assertThat(why().blockers().get(0).commands())
                .containsExactly("kubectl gpunode health gpu-1", "kubectl gpunode reboot gpu-1");
        node.faults(xid(54, FaultClass.SERVICE));
        assertThat(why().blockers().get(0).commands()).containsExactly("kubectl gpunode health gpu-1");
    }

    @Test
    void aWaitNamesTheSoakingCanaryOrElseTheNodesOfOtherPolicies() {
        node.requesting().state(Reason.WAITING_FOR_BUDGET, "It waits.");
        var other = new Machine("other").quarantined();
        var canary = new Machine("gpu-2").under(policy).health("soak", Map.of("revision", policy.revision()));
        var soaking = fleet(List.of(policy), node, other, canary);
        var shared = fleet(List.of(policy), node, other);
        assertThat(Diagnosis.of(soaking, soaking.requireNode("gpu-1"), List.of(), NOW)
                        .blockers()
                        .get(0)
                        .message())
                .endsWith("soaking: gpu-2.");
        assertThat(Diagnosis.of(shared, shared.requireNode("gpu-1"), List.of(), NOW)
                        .blockers()
                        .get(0)
                        .message())
                .endsWith("count too: other.");
    }

    @Test
    void historyTellsARepairFromAChange() {
        node.rebooting()
                .report(
                        "history",
                        List.of(new PastTransition(
                                "j0",
                                "g0",
                                "r1",
                                PastTransition.Outcome.FAILED,
                                "boot",
                                NOW,
                                "It refused.",
                                Purpose.RESET)));
        assertThat(NodeHistory.of(cluster().requireNode("gpu-1"), List.of()).render(NOW, false))
                .contains("Failed (Reset)", "A transition for a reboot has been open");
    }

    @Test
    void aDraNodeShowsItsAllocationAndTheDevicesThatAreQuarantined() {
        var dra = policy("a", "workload: Container, allocation: Dra");
        node.under(dra);
        assertThat(FleetStatus.of(List.of(), cluster().nodes(), NOW).render(NOW, false))
                .contains("Container -> Container via DRA");
        node.applied(GPU_0, GPU_1)
                .faults(xid(48, FaultClass.RESET))
                .annotate(WellKnownKeys.TAINTED_DEVICES, "gpu-1")
                .state(Reason.NOT_ADVERTISED, "Too few.");
        assertThat(health().render(NOW, false)).contains("only gpu-1");
        assertThat(why().blockers().get(0).commands())
                .contains("kubectl get resourceslices --field-selector spec.nodeName=gpu-1");
    }
}
