package dev.gpunode.core.status;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import java.util.List;
import org.junit.jupiter.api.Test;

class PolicyReleaseTest {
    private static TestNode nodeOfADeletedPolicy(String onLeave) {
        var node = new TestNode("n", TestNode.policy("p", "workload: Passthrough, onLeave: " + onLeave))
                .publishing(Reason.CONVERGED);
        node.updated = true;
        TestNode.deleted(node.policy);
        return node;
    }

    private static String ready(TestNode node) {
        var status = new PolicyStatusBuilder(node.policy, FleetSummary.of(List.of(node.member()))).status(TestNode.NOW);
        return status.conditions().get(0).reason() + ": "
                + status.conditions().get(0).message();
    }

    @Test
    void withKeepANodeIsReleasedWhenItsSpecHasNoAssignment() {
        var node = nodeOfADeletedPolicy("Keep");
        assertThat(ready(node)).startsWith("Leaving: 0 of 1 node released").doesNotContain("onLeave");
        node.spec = GpuNodeSpec.assigned("p", null);
        assertThat(ready(node)).startsWith("Left");
    }

    @Test
    void withRestoreANodeIsReleasedWhenItHasAppliedTheRestore() {
        var node = nodeOfADeletedPolicy("Restore").publishing(Reason.DRAIN_BLOCKED);
        assertThat(ready(node)).contains("Leaving", "DrainBlocked on n", "spec.onLeave: Keep");
        node.spec = GpuNodeSpec.assigned("p", Assignment.of(node.policy).orElseThrow());
        assertThat(ready(node)).isEqualTo("Left: The policy's nodes have been restored.");
    }

    @Test
    void aNodeInTransitionIsNotReleased() {
        var node = nodeOfADeletedPolicy("Keep");
        node.pause(true);
        node.spec = GpuNodeSpec.assigned("p", null);
        assertThat(ready(node)).startsWith("Leaving");
    }
}
