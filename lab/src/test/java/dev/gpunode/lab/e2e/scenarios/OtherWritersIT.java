package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.CLIENT;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.NVSM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.PAUSED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.api.model.TaintBuilder;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What admins and other tools put on a Node survives a transition. */
@Scenario
@Tag("long")
class OtherWritersIT {
    private static final String SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    private static final Taint MAINTENANCE = new TaintBuilder()
            .withKey("example.com/maintenance")
            .withValue("fans")
            .withEffect("NoSchedule")
            .build();

    @Test
    void aCordonAndATaintFromBeforeOrDuringATransitionStay(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.edit(OtherWritersIT::cordonAndTaint);
        var policy = pool.takeOver();
        policy.apply().awaitReady();
        node.assertAllOnVfio();
        assertCordonedAndTainted(node);

        node.edit(object -> {
            object.getSpec().setUnschedulable(null);
            object.getSpec().getTaints().remove(MAINTENANCE);
        });
        var slow = pool.workloads().slowOperand(node);
        policy.workload("Container").apply();
        eventually(() -> assertThat(slow.terminating()).isTrue());
        assertThat(node.view().node().getSpec().getUnschedulable())
                .as("gpunode itself never cordons")
                .isNull();
        node.edit(OtherWritersIT::cordonAndTaint);
        slow.allowToStop();

        policy.awaitReady();
        assertThat(node.drivers()).containsEntry(GPU_0, "nvidia");
        assertCordonedAndTainted(node);
    }

    @Test
    void theAutoscalerIsKeptAwayOnlyWhileTheTaintIsThere(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var policy = pool.takeOver().apply().awaitReady();
        assertThat(node.view().annotations()).doesNotContainKey(SCALE_DOWN);

        for (var step : List.of(entry("false", "Container"), entry("true", "Passthrough"))) {
            node.annotate(SCALE_DOWN, step.getKey());
            policy.workload(step.getValue()).apply().awaitReady();
            assertThat(node.view().annotations()).containsEntry(SCALE_DOWN, step.getKey());
        }
        assertThat(node.history())
                .filteredOn(view -> view.taint().isPresent())
                .isNotEmpty()
                .allSatisfy(view -> assertThat(view.annotations()).containsEntry(SCALE_DOWN, "true"));
    }

    @Test
    void anotherToolsPauseStandsWhetherItCameFirstOrSecond(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var slow = pool.workloads().slowOperand(node);
        node.label(CLIENT, "true");
        node.label(NVSM, "paused-for-vgpu-change");
        var policy = pool.takeOver().apply().await(Reason.FOREIGN_PAUSE, node.name(), NVSM, "paused-for-vgpu-change");
        node.assertUntouched();

        node.label(NVSM, "custom");
        eventually(() -> assertThat(node.view().paused()).contains(DCGM, NVSM, CLIENT));
        node.label(NVSM, "paused-for-mig-change");
        node.label(CLIENT, "false");
        slow.allowToStop();
        node.await(Reason.FOREIGN_PAUSE, NVSM, "paused-for-mig-change");
        throughout(() -> assertThat(node.writes()).isZero());
        assertThat(node.view().labels()).containsEntry(NVSM, "paused-for-mig-change");

        // The other tool restores the value that it found.
        node.label(NVSM, PAUSED);
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsAllEntriesOf(Map.of(DCGM, "true", NVSM, "custom", CLIENT, "false"));
    }

    @Test
    void aLabelThatIsEnabledAgainHaltsHostSteps(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "true");
        var hang = node.hangAtBind();
        var policy = pool.takeOver().apply();
        node.awaitReached(hang);
        int writes = node.writes();

        node.label(DCGM, "true");
        hang.release();
        policy.await(Reason.LABEL_REENABLED, node.name(), DCGM);
        throughout(() -> assertThat(node.writes()).isEqualTo(writes));
        assertThat(node.view().labels()).containsEntry(DCGM, "true");

        node.label(DCGM, "false");
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsEntry(DCGM, "false");
    }

    private static void cordonAndTaint(Node node) {
        node.getSpec().setUnschedulable(true);
        node.getSpec().getTaints().add(MAINTENANCE);
    }

    private static void assertCordonedAndTainted(TestNode node) {
        var view = node.view();
        assertThat(view).matches(NodeView::released);
        assertThat(view.node().getSpec().getUnschedulable()).isTrue();
        assertThat(view.taints()).contains(MAINTENANCE);
    }
}
