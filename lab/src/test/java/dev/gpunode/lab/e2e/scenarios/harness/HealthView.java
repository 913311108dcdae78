package dev.gpunode.lab.e2e.scenarios.harness;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.HealthReport;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The health of one node, as gpunode reports it and as its host really is. */
public record HealthView(TestNode node) {
    private static final String CONDITION = "GpuHealthy";

    public HealthReport report() {
        var report = node.gpuNode().getStatus().report().health();
        assertThat(report).as("the health report of %s", node.name()).isNotNull();
        return report;
    }

    /** Waits until GpuHealthy has this reason on both the GpuNode and the Node, and says each of these things. */
    public void await(Reason reason, String... said) {
        eventually(() -> assertReason(reason, said));
    }

    public void assertReason(Reason reason, String... said) {
        var own = Condition.find(node.gpuNode().getStatus().conditions(), CONDITION);
        assertThat(own).hasValueSatisfying(condition -> {
            assertThat(condition.reason()).as(condition.message()).isEqualTo(reason.toString());
            assertThat(condition.status()).isEqualTo(reason == Reason.NO_GPU_FAULT ? "True" : "False");
            Stream.of(said).forEach(words -> assertThat(condition.message()).contains(words));
            assertThat(node.view().node().getStatus().getConditions())
                    .filteredOn(copy -> copy.getType().equals(CONDITION))
                    .map(copy -> List.of(copy.getStatus(), copy.getReason(), copy.getMessage()))
                    .containsExactly(List.of(condition.status(), condition.reason(), condition.message()));
        });
    }

    public void awaitQuarantine() {
        eventually(() -> assertThat(node.view()).matches(NodeView::quarantined, "quarantined"));
    }

    /** Waits until these repairs have ended, as "Reset Succeeded" and the like, and the node is back in service. */
    public void awaitRepaired(String... repairs) {
        eventually(() -> {
            assertThat(repairs()).containsExactly(repairs);
            assertReason(Reason.NO_GPU_FAULT);
            node.assertReason(Reason.CONVERGED);
            assertThat(node.view()).matches(view -> view.released() && !view.quarantined(), "in service");
        });
        assertThat(node.host().show().broken()).isEmpty();
    }

    public List<String> repairs() {
        var json = new KubernetesSerialization();
        return report().repairs().stream()
                .map(attempt -> json.convertValue(attempt.purpose(), String.class) + " "
                        + json.convertValue(attempt.state(), String.class))
                .toList();
    }

    public void assertResets(int first, int second) {
        assertThat(node.host().show().resets()).isEqualTo(Map.of(TestNode.GPU_0, first, TestNode.GPU_1, second));
    }

    /** How often the Node has got a new boot ID. */
    public long reboots() {
        return node.history().stream().map(NodeView::bootId).distinct().count() - 1;
    }
}
