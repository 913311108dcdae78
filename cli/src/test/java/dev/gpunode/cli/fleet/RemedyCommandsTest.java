package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets.Machine;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RemedyCommandsTest {
    private static final String PODS = "kubectl get pods -A --field-selector spec.nodeName=gpu-1";
    private static final String AGENT =
            "kubectl get pods -A -l app.kubernetes.io/name=gpunode-agent --field-selector spec.nodeName=gpu-1";

    private final GpuNodePolicy policy = policy("a", "workload: Container");
    private final Machine node = new Machine("gpu-1").under(policy);

    private List<String> commands(Reason reason, Remedy... remedies) {
        var failed = new Machine("gpu-2").under(policy).report("failed", List.of(policy.revision()));
        var cluster = fleet(List.of(policy), node, failed);
        var obstacle = StatusReason.of(reason, "Set spec.never: Read, or run: kubectl delete everything", remedies);
        return new RemedyCommands(cluster, cluster.requireNode("gpu-1"), List.of(), NOW).commands(obstacle);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "TransitionFailed | kubectl gpunode retry gpu-1",
                "ValidationFailed | kubectl gpunode retry gpu-1",
                "DeviceMissing | kubectl gpunode retry gpu-1",
                "ForeignPause | kubectl gpunode repair gpu-1",
                "RebootRequired | kubectl gpunode reboot gpu-1",
                "DriverVersionMismatch | kubectl gpunode reboot gpu-1",
                "GpuUnhealthy | kubectl gpunode health gpu-1",
                "RepairsHalted | kubectl gpunode health; kubectl edit gnp a",
                "AgentError | kubectl gpunode report gpu-1",
                "UnknownSpecField | kubectl edit gpunode gpu-1",
                "RolloutHalted | kubectl gpunode why gpu-2; kubectl gpunode retry policy/a",
                "AgentLost | " + AGENT,
                "WaitingForAgent | " + AGENT,
                "DrainBlocked | " + PODS,
                "NotAdvertised | " + PODS,
                "UnsupportedProfile | ''",
                "NoIommu | ''"
            })
    void theReasonDecidesTheCommandsAndTheMessageIsIgnored(String reason, String commands) {
        assertThat(String.join("; ", commands(Reason.of(reason)))).isEqualTo(commands);
    }

    @Test
    void theStateOfTheNodeAddsCommands() {
        node.journal(true, Map.of()).report("failed", List.of("r1")).annotate(WellKnownKeys.EVICTIONS, "corrupt");

        assertThat(commands(Reason.AGENT_LOST)).containsExactly(AGENT, "kubectl gpunode repair gpu-1");
        assertThat(commands(Reason.UNSUPPORTED_PROFILE)).containsExactly("kubectl gpunode retry gpu-1");
        assertThat(commands(Reason.DRAIN_BLOCKED))
                .containsExactly(PODS, "kubectl annotate node gpu-1 " + WellKnownKeys.EVICTIONS + "-");
    }

    @Test
    void eachKindOfRemedyBecomesACommand() {
        assertThat(commands(
                        Reason.NOT_PERMITTED,
                        Remedy.set("spec.kubevirt.permitDevices", "true"),
                        Remedy.edit("spec.gpus")))
                .containsExactly(
                        "kubectl patch gnp a --type merge -p '{\"spec\":{\"kubevirt\":{\"permitDevices\":true}}}'");
        assertThat(commands(Reason.NO_GPU_MATCHED, Remedy.edit("spec.gpus"))).containsExactly("kubectl edit gnp a");
        assertThat(commands(Reason.OPERAND_NOT_READY, Remedy.inspectPod("ns", "driver-x")))
                .containsExactly(PODS, "kubectl -n ns describe pod driver-x");
    }

    @Test
    void textThatAShellWouldInterpretNeverReachesACommand() {
        assertThat(commands(
                        Reason.NO_IOMMU,
                        Remedy.set("spec.a", "it's"),
                        Remedy.set("spec.$a", "b"),
                        Remedy.inspectPod("ns", "a b")))
                .containsExactly("kubectl edit gnp a");
    }
}
