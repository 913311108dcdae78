package dev.gpunode.operator.reconcile;

import static dev.gpunode.core.TestPods.job;
import static dev.gpunode.core.TestPods.staticPod;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutScheduler;
import java.lang.reflect.Proxy;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.Test;

class DrainQueueTest {
    private final FleetCache cache = Caches.silent();
    private final List<TestNode> nodes = new ArrayList<>();
    private final Map<String, Map<String, String>> refusals = new HashMap<>();
    private final List<String> dryRuns = new ArrayList<>();
    private final ClusterClient cluster = (ClusterClient) Proxy.newProxyInstance(
            getClass().getClassLoader(), new Class<?>[] {ClusterClient.class}, (self, method, arguments) -> {
                var node = (String) arguments[0];
                if (method.getName().equals("pods")) {
                    return cache.pods(node);
                }
                assertThat(method.getName()).isEqualTo("dryRunEvictions");
                dryRuns.add(node);
                return refusals.getOrDefault(node, Map.of());
            });
    private GpuNodePolicy policy = TestNode.policy("1");
    private final DrainQueue queue = new DrainQueue(cache, cluster, policy.revision(), TestNode.NOW);
    private Instant now = TestNode.NOW;

    private TestNode node(String name, PodView... pods) {
        var node = new TestNode(name, policy);
        nodes.add(node);
        List.of(pods).forEach(pod -> cache.putPod(name + pod, new FleetCache.PlacedPod(name, pod, false)));
        return node;
    }

    /** Adds a node whose pod a disruption budget protects. */
    private void guarded(String name) {
        node(name, job("db"));
        refusals.put(name, Map.of("db", "The disruption budget db needs 1 healthy pods"));
    }

    /** Adds a node with a pod that is never evicted, so its drain waits for the pod to end. */
    private TestNode awaited(String name) {
        return node(name, job("notebook", Protection.BARE_PODS));
    }

    private DrainQueue.Result arrange() {
        var members = nodes.stream().map(TestNode::member).toList();
        return queue.arrange(
                policy,
                members,
                line -> RolloutScheduler.schedule(
                        policy, FleetSummary.of(members), null, Set.of(), line, node -> Optional.empty(), now),
                now);
    }

    private List<String> granted() {
        return arrange().schedule().granted().stream().map(ManagedNode::name).toList();
    }

    @Test
    void theCanaryIsAnIdleNodeAndNoOtherIsAsked() {
        awaited("a");
        node("b", job("web"));
        node("c");

        assertThat(granted()).containsExactly("c");
        assertThat(dryRuns).isEmpty();
    }

    @Test
    void aBusyNodeWaitsAWhileForAnIdleOneToAnswer() {
        node("a", job("web"));
        var late = node("b");
        var assigned = late.spec.assignment();
        late.spec = GpuNodeSpec.assigned("p", assigned.at("earlier", assigned.target()));

        assertThat(granted()).isEmpty();
        now = arrange().next().orElseThrow();
        assertThat(granted()).containsExactly("a");
    }

    @Test
    void aBlockedNodeGetsNoSlotAndIsAskedAgain() {
        guarded("a");
        node("b", staticPod("static"));

        var result = arrange();
        assertThat(result.schedule().granted()).isEmpty();
        assertThat(result.schedule().refused().get(0).reason().message()).contains("ns/db", "budget db");

        refusals.clear();
        assertThat(granted()).isEmpty();
        now = result.next().orElseThrow();
        assertThat(granted()).containsExactly("a");
    }

    @Test
    void manyBlockedNodesHoldUpNobodyAndAreAskedAFewAtATime() {
        for (int i = 10; i < 30; i++) {
            guarded("a" + i);
        }
        node("z", job("web"));

        assertThat(granted()).isEmpty();
        assertThat(dryRuns).hasSize(8);
        assertThat(granted()).isEmpty();
        assertThat(granted()).containsExactly("z");
    }

    @Test
    void aNodeThatIsWaitedForTakesASlotThatNoOtherCanUse() {
        guarded("a");
        awaited("b");
        awaited("c");

        assertThat(granted()).containsExactly("b");
    }

    @Test
    void aWaitingNodeYieldsItsSlotOnlyToANodeThatCanBeDrained() {
        awaited("a").granted();
        awaited("b");
        guarded("c");
        assertThat(arrange().yielding()).isEmpty();

        node("d", job("web"));
        assertThat(arrange().yielding()).containsExactly("a");
        assertThat(granted()).as("while the slot is still held").isEmpty();
    }

    @Test
    void noMoreNodesYieldThanAreNeeded() {
        policy = TestNode.policy("2");
        var canary = node("canary");
        canary.converged = true;
        canary.updated = true;
        awaited("a").granted();
        awaited("b").granted();
        node("c");

        assertThat(arrange().yielding()).containsExactly("b");
    }

    @Test
    void aNodeWhosePodsAreLeavingKeepsItsSlot() {
        node("a", job("web")).granted();
        node("b");

        assertThat(arrange().yielding()).isEmpty();
    }
}
