package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.GfdTargets;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.host.GpuModels;
import dev.gpunode.core.operand.OperandKind;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InventoryPublisherTest {
    private static final GpuFeatures WHOLE = new GpuFeatures(Map.of("nvidia.com/gpu.replicas", "1"));
    private static final GpuFeatures SHARED = new GpuFeatures(Map.of("nvidia.com/gpu.replicas", "4"));

    private final AgentFixture world = new AgentFixture();
    private GpuModels models = GpuModels.NONE;
    private GpuFeatures file = WHOLE;

    private AgentReport publish(Decision decision) {
        var attached =
                new InventoryPublisher(models, () -> Optional.ofNullable(file)).attach(decision, world.observed());
        world.report = attached instanceof Decision.CloseJournal close
                ? close.report()
                : ((Decision.Report) attached).report();
        return world.report;
    }

    /** Publishes the report of a node that has applied a policy with these fields. */
    private GpuFeatures featuresWith(String fields) {
        var policy = TestNode.policy("p", "workload: Container" + fields);
        var applied = GfdTargets.containers(Assignment.of("p", policy.getSpec()));
        return publish(new Decision.Report(TestApi.report().applied(applied).build(), false, null))
                .features();
    }

    @Test
    void theLabelsStayWhileTheFileIsGoneAndFollowANewOne() {
        assertThat(featuresWith("")).isEqualTo(WHOLE);

        file = null;
        assertThat(featuresWith("")).isEqualTo(WHOLE);
        var error = StatusReason.of(Reason.RETRYING, "It failed.");
        assertThat(AgentReports.withError(world.report, "boot", error).features())
                .isEqualTo(WHOLE);

        file = SHARED;
        assertThat(featuresWith("")).isEqualTo(SHARED);
    }

    @Test
    void aLeftoverFileCountsForNothingWithoutTheOperand() {
        featuresWith("");

        assertThat(featuresWith(", featureDiscovery: {source: None}")).isNull();
    }

    @ParameterizedTest
    @CsvSource({"true, true", "paused-for-gpunode, true", "paused-for-mig-change, true", "false, false"})
    void aPauseKeepsTheLabelsAndTurningTheOperandOffDoesNot(String gate, boolean kept) {
        featuresWith("");
        file = null;
        world.labels.put(OperandKind.FEATURE_DISCOVERY.deployLabel(), gate);

        assertThat(featuresWith("")).isEqualTo(kept ? WHOLE : null);
    }

    @Test
    void theLabelsDoNotChangeDuringATransition() {
        world.granted().until(Decision.CloseJournal.class::isInstance);
        world.report = world.report.withInventory(world.report.summary(), world.report.gpus(), SHARED);

        assertThat(publish(world.decide()).features()).isEqualTo(SHARED);
    }

    @Test
    void aGpuHasTheNameOfItsModelOnAnyDriver() {
        world.granted().settle();
        assertThat(publish(world.decide()).summary()).isEqualTo("2x 10de:1eb1 on vfio-pci");

        models = id -> Optional.of("NVIDIA Quadro RTX 4000");
        var named = publish(world.decide());

        assertThat(named.summary()).isEqualTo("2x NVIDIA Quadro RTX 4000 on vfio-pci");
        assertThat(named.gpus()).extracting(GpuInfo::model).containsOnly("NVIDIA Quadro RTX 4000");
        assertThat(publish(world.decide())).isEqualTo(named);
    }
}
