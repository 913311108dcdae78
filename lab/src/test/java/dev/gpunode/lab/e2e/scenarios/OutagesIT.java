package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.TaintBuilder;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Outages of the operator and of the API server. */
@Scenario
@Isolated
@Tag("long")
class OutagesIT {
    @Test
    void nothingIsPausedOnANodeWithoutTheGrantsTaint(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "true");
        var lift = node.refuseAgentUpdates("'gpunode.dev/journal' in variables.after && !request.dryRun");
        var policy = pool.takeOver().apply();
        node.await(Reason.RETRYING, "refused by the test");

        // As if the operator died between taking the taint away and withdrawing the grant.
        stopOperator(pool);
        node.edit(object ->
                object.getSpec().getTaints().removeIf(taint -> taint.getKey().equals(NodeView.TAINT)));
        lift.run();
        assertThat(node.gpuNode().getSpec().grant().cleared()).isTrue();
        eventually(
                () -> assertThat(node.gpuNode().getStatus().report().blockers()).isEmpty());

        node.edit(object -> object.getSpec()
                .getTaints()
                .add(new TaintBuilder()
                        .withKey(NodeView.TAINT)
                        .withValue("another-grant")
                        .withEffect("NoSchedule")
                        .build()));
        throughout(() -> assertThat(node.view())
                .matches(view -> !view.hasJournal() && view.paused().isEmpty()));
        assertThat(node.writes()).isZero();

        pool.lab().startOperator();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.history())
                .filteredOn(NodeView::hasJournal)
                .isNotEmpty()
                .allSatisfy(view -> assertThat(view.taint())
                        .contains(view.journal().orElseThrow().grant()));
    }

    @Test
    void aTransitionOutlivesTheOperatorWhoseSuccessorReleasesTheNode(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var slow = pool.workloads().slowOperand(node);
        var policy = pool.takeOver().apply();
        eventually(() -> assertThat(slow.terminating()).isTrue());

        stopOperator(pool);
        slow.allowToStop();
        eventually(() -> assertThat(node.view().hasJournal()).isFalse());
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsEntry(DCGM, "true");
        assertThat(node.view().taint()).isPresent();
        int writes = node.writes();

        var unseen = pool.policy("Unmanaged").set("priority", -1).apply();
        var stored = pool.client()
                .genericKubernetesResources("gpunode.dev/v1alpha1", "GpuNodePolicy")
                .withName(unseen.name())
                .require();
        assertThat(stored.<Integer>get("status", "observedGeneration"))
                .as("before the operator sees a policy")
                .isEqualTo(-1);

        pool.lab().startOperator();
        policy.awaitReady();
        assertThat(node.view()).matches(NodeView::released);
        assertThat(node.writes()).isEqualTo(writes);
        slow.awaitRunning();
        eventually(
                () -> assertThat(unseen.get().getStatus().observedGeneration()).isOne());
    }

    @Test
    void aTransitionOutlivesTheApiServer(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "custom");
        var hang = node.hangAtBind();
        var policy = pool.takeOver().apply();
        node.awaitReached(hang);

        var plane = pool.lab().controlPlane();
        plane.stopApiServer();
        try {
            hang.release();
            eventually(() -> assertThat(node.drivers()).containsEntry(GPU_0, VFIO));
        } finally {
            plane.startApiServer();
        }

        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view()).matches(NodeView::released);
        assertThat(node.view().labels()).containsEntry(DCGM, "custom");
    }

    private static void stopOperator(NodePool pool) {
        pool.afterwards(() -> {
            pool.lab().startOperator();
            pool.lab().awaitOperator();
        });
        pool.lab().stopOperator();
    }
}
