package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Which policy governs a node, and which GPUs a rule names. */
@Scenario
class SelectionIT {
    @Test
    void aTieChangesNothingAndTheHigherPriorityWins(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var containers = pool.policy("Container").apply().awaitReady();
        int writes = node.writes();

        var passthrough = pool.takeOver().apply();
        for (var policy : List.of(containers, passthrough)) {
            policy.await(Reason.POLICY_CONFLICT, node.name(), containers.name(), passthrough.name());
        }
        node.await(Reason.POLICY_CONFLICT);
        throughout(() -> assertThat(node.writes()).isEqualTo(writes));

        passthrough.set("priority", 10).apply().awaitReady();
        node.assertAllOnVfio();
        containers.await(Reason.NO_NODE_SELECTED);

        passthrough.delete();
        containers.await(Reason.POLICY_LOST, node.name(), passthrough.name());
        node.assertAllOnVfio();
    }

    @Test
    @Tag("long")
    void aLowerPolicyTakesANodeTwoMinutesAfterItsOwnWasDeleted(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var passthrough = pool.takeOver().set("priority", 10).apply().awaitReady();
        var containers = pool.policy("Container").apply();
        var deleted = Instant.now();

        passthrough.delete();
        eventually(() -> assertThat(Instant.now()).isAfter(deleted.plusSeconds(100)));
        node.assertAllOnVfio();
        containers.awaitReady();
        assertThat(node.drivers()).containsEntry(GPU_0, "nvidia");
    }

    @Test
    @Tag("long")
    void aNodeWithNoGpuMatchesNothing(NodePool pool) {
        var node = pool.node(Preset.CLEAN.hardware().withoutGpus());
        pool.policy("Passthrough").apply().await(Reason.NO_GPU_MATCHED, node.name());
        node.assertUntouched();
    }

    @Test
    @Tag("long")
    void anAddressOrIndexMustBeOnEachNodeAndADeviceIdOnAnyNode(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.CLEAN.hardware().withDeviceId(GPU_1, 0x2330));
        var before = nodes.get(0).drivers();
        var policy = pool.policy("Unmanaged");

        policy.rule("addresses", Hardware.DISK, "Passthrough").apply().await(Reason.NO_GPU_MATCHED, Hardware.DISK);
        nodes.forEach(node -> node.await(Reason.NO_GPU_MATCHED, node.name(), Hardware.DISK, GPU_0));
        policy.rule("indexes", 2, "Passthrough").apply().await(Reason.NO_GPU_MATCHED, "index 2");
        policy.rule("deviceIds", "10de:20b5", "Passthrough").apply().await(Reason.NO_GPU_MATCHED, "10de:20b5");
        nodes.forEach(node -> node.await(Reason.NO_GPU_MATCHED, "10de:20b5"));
        nodes.forEach(TestNode::assertUntouched);

        policy.rule("deviceIds", "0x233010DE", "Passthrough").apply().awaitReady();
        assertThat(nodes.get(0).drivers()).isEqualTo(before);
        var mixed = new HashMap<>(before);
        mixed.putAll(Map.of(GPU_1, VFIO, AUDIO_1, VFIO));
        assertThat(nodes.get(1).drivers()).isEqualTo(mixed);
    }
}
