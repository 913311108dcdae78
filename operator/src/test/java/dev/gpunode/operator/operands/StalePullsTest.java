package dev.gpunode.operator.operands;

import static dev.gpunode.core.TestTargets.target;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StalePullsTest {
    @ParameterizedTest
    @CsvSource({"key, OWN-x7k2p, true", "'', OWN-x7k2p, false", "key, someone-else, false", "key, , false"})
    void podsAreListedOnlyIfTheAgentPointsToOneOfTheOperand(String secrets, String pod, boolean listed) {
        var settings = "sandboxDevicePlugin: {imagePullSecrets: [" + secrets + "]}";
        var operand =
                Operand.allOf(target(settings, null, Workload.PASSTHROUGH)).get(0);
        var remedy = pod == null
                ? Remedy.edit("spec.tolerations")
                : Remedy.inspectPod("ns", pod.replace("OWN", OperandPods.nameOf(operand)));
        var blocker = StatusReason.of(Reason.OPERAND_NOT_READY, "ImagePullBackOff " + operand.image(), remedy);

        assertThat(StalePulls.areLikely(
                        TestApi.report().blockers(List.of(blocker)).build(), operand))
                .isEqualTo(listed);
    }
}
