package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.failed;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.cli.fleet.RebootRequest.Outcome;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import io.fabric8.kubernetes.api.model.PodBuilder;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class RebootRequestTest {
    private final GpuNodePolicy policy = policy("a", "workload: Container, rollout: {suspend: true, approval: Manual}");
    private final Machine node =
            new Machine("gpu-1").under(policy).applied(GPU_0).faults();

    private ManagedNode managed() {
        return fleet(List.of(policy), node).requireNode("gpu-1");
    }

    private static PodView pod(String name, String owner, Map<String, String> labels) {
        var pod = new PodBuilder()
                .withNewMetadata()
                .withNamespace("ns")
                .withName(name)
                .withUid(name)
                .withLabels(labels)
                .addNewOwnerReference()
                .withKind(owner)
                .withController(true)
                .endOwnerReference()
                .endMetadata()
                .withNewSpec()
                .endSpec();
        return PodView.of(List.of(pod.build())).get(0);
    }

    @Test
    void listsEveryPodButThoseOfDaemonSetsAndOnlyTheGatesThatHoldAReboot() {
        var pods = List.of(
                pod("web", "ReplicaSet", Map.of()),
                pod("logs", "DaemonSet", Map.of()),
                pod("vm", "VirtualMachineInstance", Map.of("kubevirt.io", "virt-launcher")),
                TestPods.job("bare", Protection.BARE_PODS));
        var request = RebootRequest.of(managed(), pods, NOW);
        assertThat(request.waits()).extracting(StatusReason::reason).containsExactly(Reason.SUSPENDED);
        assertThat(new RebootRequests(List.of(request), false).render(NOW, false))
                .contains("Evicts  ns/web, after the awaited", "Awaits  the VM in ns/vm", "Awaits  ns/bare")
                .doesNotContain("ns/logs");
    }

    @Test
    void podsThatCouldNotBeListedAreNotReportedAsNone() {
        assertThat(new RebootRequests(List.of(RebootRequest.of(managed(), null, NOW)), false).render(NOW, false))
                .contains("Requests a reboot")
                .doesNotContain("Evicts");
    }

    @Test
    void aRequestIsRenewedOnlyIfItHasFailedOrItsBootHasEnded() {
        node.annotate(WellKnownKeys.REBOOT, "earlier/1");
        assertThat(RebootRequest.of(managed(), List.of(), NOW).outcome()).isEqualTo(Outcome.REQUESTED);
        node.annotate(WellKnownKeys.REBOOT, "boot/1");
        assertThat(RebootRequest.of(managed(), List.of(), NOW).outcome()).isEqualTo(Outcome.UNCHANGED);
        node.health("repairs", List.of(failed(Purpose.REBOOT_ON_REQUEST, "boot/1")));
        assertThat(RebootRequest.of(managed(), List.of(), NOW).outcome()).isEqualTo(Outcome.REQUESTED);
    }

    @Test
    void aRebootThatHasBegunIsNeitherRepeatedNorWithdrawn() {
        node.rebooting();
        assertThat(RebootRequest.of(managed(), List.of(), NOW).outcome()).isEqualTo(Outcome.UNCHANGED);
        assertThat(RebootRequest.withdrawn(managed()).outcome()).isEqualTo(Outcome.REFUSED);
    }

    @Test
    void aNodeThatHasLostItsPolicyCanBeRebooted() {
        var orphan = fleet(List.of(), node).requireNode("gpu-1");
        var request = RebootRequest.of(orphan, List.of(TestPods.job("train")), NOW);
        assertThat(request.outcome()).isEqualTo(Outcome.REQUESTED);
        assertThat(request.pods())
                .singleElement()
                .extracting(AffectedPod::why)
                .asString()
                .contains("last policy");
    }

    @Test
    void refusesANodeThatWouldNeverGetItsGrant() {
        var rival = policy("a", "workload: Container");
        rival.getMetadata().setName("b");
        var tied = fleet(List.of(policy, rival), node).requireNode("gpu-1");
        var old = fleet(List.of(policy), new Machine("gpu-1").under(policy).applied(GPU_0))
                .requireNode("gpu-1");
        assertThat(RebootRequest.of(tied, List.of(), NOW).note()).contains("cannot be rebooted", "PolicyConflict");
        assertThat(RebootRequest.of(old, List.of(), NOW).note()).contains("cannot be rebooted", "earlier release");
    }
}
