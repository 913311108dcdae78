package dev.gpunode.core.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ManagedNodeTest {
    private final TestNode node = new TestNode("n", TestNode.policy("1"));

    @ParameterizedTest
    @CsvSource({"nothing, false", "label, true", "gpu, true", "applied, true", "restored, false", "journal, true"})
    void aNodeWithoutAPolicyNeedsAnAgentWhileItHasGpusInGpunodesCare(String has, boolean needsAgent) {
        var applied = TestNode.target(node.spec.assignment());
        var restore = Assignment.of(TestNode.deleted(TestNode.policy("p", "workload: Passthrough, onLeave: Restore")))
                .orElseThrow();
        var gpu = TestApi.gpu(PciAddress.parse("41:00.0"), DeviceId.parse("2330"), null, 1);
        switch (has) {
            case "label" -> node.labels.put("feature.node.kubernetes.io/pci-10de.present", "true");
            case "gpu" -> node.report = report -> report.gpus(List.of(gpu));
            case "applied" -> node.report = report -> report.applied(applied);
            case "restored" ->
                node.report = report -> report.applied(TestNode.target(restore)).converged(true);
            case "journal" -> node.pause(true);
            default -> {}
        }
        node.policy = null;
        node.spec = GpuNodeSpec.UNASSIGNED;
        assertThat(node.member().needsAgent()).isEqualTo(needsAgent);
        assertThat(node.member().isManaged()).as("while it has a GpuNode").isTrue();
    }

    @Test
    void aNodeIsManagedBeforeItHasAGpuNodeIfAPolicySelectsIt() {
        node.hasGpuNode = false;
        assertThat(node.member().isManaged()).isTrue();
        node.policy = null;
        assertThat(node.member().isManaged()).isFalse();
    }

    @Test
    void aRequestForAnotherRevisionCountsOnlyAsAReapply() {
        var earlier =
                node.spec.assignment().at("earlier", node.spec.assignment().target());
        var request = TestApi.request("earlier", List.of(), List.of());
        node.report = report -> report.request(request);
        assertThat(node.member().request()).isEmpty();

        node.report = report -> report.request(request).applied(TestNode.target(earlier));
        assertThat(node.member().requestsReapply()).isTrue();

        node.report = report ->
                report.request(request).applied(TestNode.target(earlier)).revision("earlier");
        assertThat(node.member().request())
                .as("before the agent has read the spec")
                .isEmpty();
    }

    @Test
    void theNextOperandsCountOnlyWhileTheNodeRequestsThem() {
        var next = TestNode.target(node.spec.assignment());
        node.report = report -> report.next(next);
        assertThat(node.member().nextOperands())
                .isNotEmpty()
                .isEqualTo(node.member().operands());
        assertThat(node.member().presentOperands()).isEmpty();
        node.converged = true;
        assertThat(node.member().operands()).isEmpty();
    }
}
