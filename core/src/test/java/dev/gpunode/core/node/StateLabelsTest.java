package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.ForeignManager;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StateLabelsTest {
    private static final String STATE = "nvidia.com/mig.config.state";

    private final TestNode node = new TestNode("n", TestNode.policy("1"));

    @ParameterizedTest
    @CsvSource({
        "CONVERGED, false, success",
        "TRANSITIONING, false, pending",
        "NO_IOMMU, false, failed",
        "CONFLICTING_MANAGER, false,",
        "CONVERGED, true,"
    })
    void theLabelFollowsTheReadyConditionUnlessTheManagerOwnsIt(Reason reason, String managerEnabled, String expected) {
        node.labels.put("nvidia.com/mig.config", "all-disabled");
        node.labels.put(ForeignManager.MIG.deployLabel(), managerEnabled);
        StateLabels.update(node.member(), reason)
                .ifPresent(action -> node.apply(((NodeAction.PatchNode) action).change()));
        assertThat(node.labels.get(STATE)).isEqualTo(expected);
        assertThat(node.labels).doesNotContainKey("nvidia.com/vgpu.config.state");
        assertThat(StateLabels.update(node.member(), reason)).isEmpty();
    }

    @Test
    void aDeletedPolicyRemovesTheLabel() {
        node.labels.put("nvidia.com/mig.config", "all-disabled");
        node.labels.put(STATE, "success");
        TestNode.deleted(node.policy);
        var operator = new TestOperator(node);
        operator.reconcile();

        assertThat(node.labels).doesNotContainKey(STATE);
        assertThat(operator.patches).contains("remove " + STATE);
    }
}
