package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Deleting a policy. The cluster tier tests the uninstall. */
@Scenario
class PolicyDeletionIT {
    @Test
    @Tag("long")
    void withKeepTheOpenTransitionEndsFirstAndTheNodeStaysAsItIs(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var slow = pool.workloads().slowOperand(node);
        var policy = pool.takeOver().apply();
        eventually(() -> assertThat(slow.terminating()).isTrue());

        policy.delete();
        policy.await(Reason.LEAVING, node.name());
        slow.allowToStop();
        eventually(() -> assertThat(policy.get()).isNull());
        assertThat(node.view()).matches(NodeView::released);
        node.await(Reason.NO_POLICY);
        node.assertAllOnVfio();
        assertThat(new NodeStack(pool, node).pods()).containsKey("sandbox-device-plugin");
    }

    @Test
    void withRestoreTheGateStillHoldsAndNodeAndHostEndAsTheyBegan(NodePool pool) {
        var node = pool.node(Preset.MIG);
        node.label("nvidia.com/mig.config", "mixed");
        var host = node.host().show();
        // gpunode has labelled the node already, or is about to.
        var labels = node.view().otherLabels();
        var annotations = new HashMap<>(node.view().annotations());
        annotations.remove("gpunode.dev/labels");
        var policy = pool.takeOver()
                .set("onLeave", "Restore")
                .set(
                        "gpus",
                        List.of(Map.of(
                                "match",
                                Map.of("indexes", List.of(0)),
                                "workload",
                                "Container",
                                "mig",
                                Map.of("3g.40gb", 2))));
        policy.apply().awaitReady();
        assertThat(node.host().show().mig().get(TestNode.GPU_0)).hasSize(2);
        eventually(() -> assertThat(node.view().labels()).containsEntry("nvidia.com/mig.config.state", "success"));
        var machine = pool.workloads().virtualMachine(node);

        policy.delete();
        policy.await(Reason.LEAVING, "WaitingForVirtualMachines", machine.podName());
        machine.assertRunning();
        machine.delete();
        eventually(() -> assertThat(policy.get()).isNull());
        node.await(Reason.NO_POLICY);

        assertThat(node.host().show())
                .usingRecursiveComparison()
                .ignoringFields("writes", "modules")
                .isEqualTo(host);
        eventually(
                () -> assertThat(node.host().root().resolve("var/lib/gpunode")).doesNotExist());
        eventually(() -> assertThat(node.view().labels()).isEqualTo(labels));
        eventually(() -> assertThat(node.view().annotations()).isEqualTo(annotations));
        assertThat(node.view().taints()).isEmpty();
    }
}
