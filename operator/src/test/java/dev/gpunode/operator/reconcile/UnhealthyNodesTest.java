package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.health.HealthBreaker;
import java.util.HashSet;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The cache keeps each policy's breaker up to date, and triggers the nodes that a change of it concerns. */
class UnhealthyNodesTest {
    private final Set<String> triggered = new TreeSet<>();
    private final FleetCache cache = new FleetCache(new FleetCache.Triggers() {
        @Override
        public void node(String name) {
            triggered.add(name);
        }

        @Override
        public void policy(String name) {}
    });
    private final GpuNodePolicy policy = TestNode.policy("p", "workload: Passthrough, health: {action: Repair}");

    @BeforeEach
    void tenHealthyNodes() {
        IntStream.range(0, 10).forEach(i -> put("n" + i, false));
    }

    private void put(String name, boolean faulty) {
        var node = new TestNode(name, policy);
        triggered.clear();
        Caches.put(cache, faulty ? node.faulty(FaultClass.RESET) : node);
    }

    private HealthBreaker breakerOf(String node) {
        return cache.breakerOf(cache.managedNode(node).orElseThrow());
    }

    @Test
    void onlyOpeningAndClosingTriggerTheFaultyNodes() {
        put("n0", true);
        put("n1", true);
        assertThat(triggered).isEmpty();
        assertThat(breakerOf("n0").admits("n0")).isTrue();

        put("n2", true);
        assertThat(triggered).containsExactly("n0", "n1", "n2");
        assertThat(breakerOf("n0").isOpen()).isTrue();
        put("n2", true);
        assertThat(triggered).isEmpty();

        put("n0", false);
        assertThat(triggered).containsExactly("n1", "n2");
        assertThat(breakerOf("n1").isOpen()).isFalse();
    }

    @Test
    void deletingAHealthyNodeCanOpenTheBreaker() {
        put("n0", true);
        put("n1", true);
        cache.putNode("n9", null);

        assertThat(triggered).containsExactly("n0", "n1");
        assertThat(breakerOf("n0").isOpen()).isTrue();
    }

    @Test
    void aPolicyThatOnlyReportsHasNoBreaker() {
        IntStream.range(0, 10).forEach(i -> put("n" + i, true));
        cache.putPolicy("p", TestNode.policy("p", "workload: Passthrough"));

        assertThat(breakerOf("n0")).isEqualTo(HealthBreaker.CLOSED);
    }

    @Test
    void theNodesAndTheSchedulerSeeTheSameBreaker() {
        var random = new Random(1);
        var seen = new HashSet<Boolean>();
        put("watched", true);
        for (int step = 0; step < 300; step++) {
            put("n" + random.nextInt(20), random.nextInt(6) == 0);
            if (step % 5 == 0) {
                cache.putNode("n" + random.nextInt(20), null);
            }
            assertThat(breakerOf("watched"))
                    .isEqualTo(cache.summary(Set.of()).under(policy).breakerOf(policy));
            seen.add(breakerOf("watched").isOpen());
        }

        assertThat(seen).containsOnly(true, false);
    }
}
