package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.TestNode;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.List;
import org.junit.jupiter.api.Test;

class PhaseTest {
    @Test
    void followsATransitionFromItsRequestToItsRelease() {
        var node = new TestNode("n", TestNode.policy("1"));
        assertThat(node.member().phase()).isEqualTo(Phase.REQUESTED);
        assertThat(node.granted().member().phase()).isEqualTo(Phase.DRAINING);

        node.taints = List.of(new Taint("NoSchedule", WellKnownKeys.TRANSITION_TAINT, null, "g1"));
        node.spec = node.spec.withGrant(
                node.spec.grant().asCleared(node.spec.grant().scope(), TestNode.NOW));
        assertThat(node.member().phase()).isEqualTo(Phase.DRAINED);
        node.pause(false);
        assertThat(node.member().phase()).isEqualTo(Phase.PAUSING);
        node.pause(true);
        assertThat(node.member().phase()).isEqualTo(Phase.ACTING);

        node.annotations.clear();
        node.converged = true;
        node.spec = node.spec.withGrant(null);
        assertThat(node.member().phase()).isEqualTo(Phase.RELEASING);
        node.taints = List.of();
        assertThat(node.member().phase()).isEqualTo(Phase.IDLE);
    }

    @Test
    void anUnreadableJournalCountsAsActing() {
        var node = new TestNode("n", TestNode.policy("1"));
        node.annotations.put(WellKnownKeys.JOURNAL, "garbage");
        assertThat(node.member().phase()).isEqualTo(Phase.ACTING);
    }
}
