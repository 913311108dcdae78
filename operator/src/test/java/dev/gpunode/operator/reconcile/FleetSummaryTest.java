package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.status.PolicyStatusBuilder;
import java.time.Instant;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FleetSummaryTest {
    private final FleetCache cache = Caches.silent();
    private final GpuNodePolicy policy = TestNode.policy("10%");

    @Test
    void aConvergedFleetIsOneMemberAndThoseAskedFor() {
        IntStream.range(0, 200).forEach(i -> Caches.put(cache, ready("n" + i)));
        assertThat(cache.summary(Set.of()).members()).hasSize(1);
        var summary = cache.summary(Set.of("n0", "n7", "gone"));
        assertThat(summary.members()).extracting(ManagedNode::name).containsExactly("n0", "n1", "n7");
        assertThat(summary.size()).isEqualTo(200);
    }

    @Test
    void theGroupedFleetGivesTheSameStatusAndScheduleAsTheWhole() {
        var random = new Random(1);
        int grouped = 0;
        int granted = 0;
        for (int step = 0; step < 1000; step++) {
            var node = ready("n" + random.nextInt(30));
            switch (random.nextInt(60)) {
                case 0 -> node.ready = false;
                case 1 -> node.serving = false;
                case 2 -> node.failed = true;
                case 3 -> node.granted();
                case 4, 5, 6, 7 -> node.converged = false;
                default -> node.updated = random.nextInt(20) == 0;
            }
            Caches.put(cache, node);
            if (step % 50 == 0) {
                cache.putNode("n" + random.nextInt(30), null);
                cache.putPolicy(policy.name(), null);
                cache.putPolicy(policy.name(), policy);
            }
            var unconfirmed = step % 3 == 0 ? Set.of("n" + random.nextInt(30)) : Set.<String>of();
            var summary = cache.summary(unconfirmed);
            var schedule = TestNode.schedule(policy, summary, unconfirmed, TestNode.NOW);
            assertThat(schedule)
                    .isEqualTo(TestNode.schedule(policy, FleetSummary.of(cache.fleet()), unconfirmed, TestNode.NOW));
            assertThat(new PolicyStatusBuilder(policy, summary).status(TestNode.NOW))
                    .isEqualTo(new PolicyStatusBuilder(policy, FleetSummary.of(cache.fleet())).status(TestNode.NOW));
            grouped += summary.members().size() < summary.size() ? 1 : 0;
            granted += schedule.granted().size();
        }
        assertThat(grouped).isGreaterThan(900);
        assertThat(granted).isPositive();
    }

    private TestNode ready(String name) {
        var node = new TestNode(name, policy);
        node.converged = true;
        node.conditions = Stream.of(Condition.READY, Condition.AGENT_READY)
                .map(type -> new Condition(type, "True", "Converged", "", 1, Instant.EPOCH))
                .toList();
        return node;
    }
}
