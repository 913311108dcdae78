package dev.gpunode.core.node;

import static dev.gpunode.core.TestPods.job;
import static dev.gpunode.core.TestPods.staticPod;
import static dev.gpunode.core.TestPods.terminating;
import static dev.gpunode.core.TestPods.tolerant;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.rollout.RolloutQueue;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Each pass starts from stored state alone, as after a restart of the operator. */
class DrainStepsTest {
    private final TestNode node = new TestNode("n", TestNode.policy("1")).granted();
    private final List<String> evicted = new ArrayList<>();
    private final Map<String, String> refused = new HashMap<>();
    private Instant now = TestNode.NOW;

    private void pass(PodView... pods) {
        var state = new NodeState(now, node.member(), true, List.of(pods), false, null);
        for (int i = 0; i < 16; i++) {
            var action = new NodeStateMachine(state).decide();
            if (action instanceof NodeAction.RequeueAfter) {
                return;
            } else if (action instanceof NodeAction.ListPods) {
                state = state.withListed(List.of(pods));
                continue;
            } else if (action instanceof NodeAction.Evict evict) {
                if (evict.rehearsed().stream().noneMatch(pod -> refused.containsKey(pod.uid()))) {
                    if (evict.log() != null) {
                        node.apply(evict.log());
                    }
                    evict.pods().forEach(pod -> evicted.add(pod.name()));
                }
                state = state.withRefusals(Map.copyOf(refused));
            } else if (action instanceof NodeAction.WriteSpec write) {
                node.spec = write.spec();
            } else if (action instanceof NodeAction.WriteStatus write) {
                node.conditions = write.status().conditions();
            } else if (action instanceof NodeAction.PatchNode patch) {
                node.apply(patch.change());
            }
            state = state.with(node.member());
        }
        throw new AssertionError("never came to rest");
    }

    private void grant(String id) {
        node.spec = node.spec.withGrant(new Grant(id, "p", node.request(), now.plus(Duration.ofMinutes(30)), false));
    }

    private String says() {
        var ready = Condition.find(node.conditions, Condition.READY).orElseThrow();
        return ready.reason() + ": " + ready.message();
    }

    private void assertReleased() {
        assertThat(node.spec.grant()).isNull();
        assertThat(node.taints).isEmpty();
        assertThat(node.annotations).doesNotContainKeys(WellKnownKeys.DO_NOT_DISRUPT, WellKnownKeys.DO_NOT_DISRUPT_WAS);
    }

    @Test
    void oneRefusalInTheDryRunSparesEveryPodAndFreesTheSlot() {
        refused.put("db", "The disruption budget db needs 1 healthy pods");
        pass(job("db"), tolerant("web"));

        assertThat(evicted).isEmpty();
        assertReleased();
        assertThat(says()).contains("DrainBlocked", "ns/db", "budget db");
    }

    @Test
    void aStaticPodSparesItsNeighbours() {
        pass(staticPod("static"), job("web"));

        assertThat(evicted).isEmpty();
        assertReleased();
    }

    @Test
    void aPodThatIsTerminatingMustGoBeforeOthersAreEvicted() {
        var slow = terminating("slow", now.plusSeconds(30));
        pass(slow, job("web"));
        assertThat(node.taints).isNotEmpty();

        now = now.plusSeconds(90);
        pass(slow, job("web"));
        assertThat(evicted).isEmpty();
        assertReleased();
        assertThat(says()).contains("DrainBlocked", "ns/slow", "grace period");
    }

    @Test
    void aProtectedPodIsEvictedOnlyOnceEveryKindOfItIsListed() {
        var notebook = job("notebook", Protection.BARE_PODS, Protection.LOCAL_DATA);
        node.policy = TestNode.policy("1, alsoEvict: [BarePods]");
        pass(notebook, job("web"));
        assertThat(evicted).isEmpty();
        assertThat(says()).contains("DrainBlocked", "ns/notebook", "add LocalData to spec.rollout.alsoEvict");

        node.policy = TestNode.policy("1, alsoEvict: [BarePods, LocalData]");
        pass(notebook, job("web"));
        assertThat(evicted).containsExactly("notebook", "web");
    }

    @Test
    void aNodeThatIsWaitedForKeepsItsTaintAndThenGetsAWholeTimeoutForItsEvictions() {
        now = now.plus(Duration.ofDays(2));
        pass(job("notebook", Protection.BARE_PODS), job("web"));
        assertThat(node.member().node().taintedBy()).contains("g1");

        pass(job("web"));
        now = now.plus(Duration.ofMinutes(29));
        pass(terminating("web", now.plusSeconds(600)));
        assertThat(evicted).containsExactly("web");
        assertThat(node.member().node().taintedBy()).contains("g1");

        now = now.plus(Duration.ofMinutes(2));
        pass(terminating("web", now.plusSeconds(480)));
        assertReleased();
        assertThat(says()).contains("drainTimeout");
    }

    @Test
    void aLongWaitStartsNoChangeOutsideTheWindow() {
        node.policy = TestNode.policy("1, windows: [{start: '00:00', duration: 2h}]");
        pass(job("notebook", Protection.BARE_PODS));

        now = now.plus(Duration.ofHours(3));
        pass();
        assertReleased();
        assertThat(says()).startsWith("OutsideWindow");
    }

    @Test
    void aNodeYieldsOnlyWhileItIsHeld() {
        var asked = new Deferral(RolloutQueue.gaveWay(node.member()), null);
        node.spec = node.spec.askedToYield(asked);
        pass(job("web"));
        assertThat(evicted).containsExactly("web");
        assertThat(node.spec.grant()).isNotNull();

        pass(job("notebook", Protection.BARE_PODS));
        assertReleased();
    }

    @Test
    void aPodThatKeepsComingBackIsEvictedThreeTimesUntilAnAdminRetries() {
        for (int i = 1; i <= 3; i++) {
            pass(tolerant("sticky" + i), job("web"));
            pass(job("web"));
        }
        pass(tolerant("sticky4"), job("web"));
        assertReleased();
        grant("g2");
        pass(tolerant("sticky4"), job("web"));
        assertThat(evicted).containsExactly("sticky1", "sticky2", "sticky3");
        assertThat(says()).contains("DrainBlocked", "ns/sticky4", "tolerates");

        node.annotations.put(WellKnownKeys.RETRY, "1");
        grant("g3");
        pass(tolerant("sticky4"));
        assertThat(evicted).endsWith("sticky4");
    }

    @Test
    void theOthersFollowOnceAPodThatCouldComeBackHasNot() {
        pass(tolerant("roamer"), job("web"));
        pass(job("web"));
        assertThat(evicted).containsExactly("roamer");

        now = now.plusSeconds(10);
        pass(job("web"));
        pass();
        assertThat(evicted).containsExactly("roamer", "web");
        assertThat(node.spec.grant().cleared()).isTrue();

        node.converged = true;
        pass();
        assertThat(node.annotations).isEmpty();
    }

    @Test
    void newGrantsDoNotStartTheCountAgain() {
        for (int i = 1; i <= 5; i++) {
            grant("g" + i);
            pass(job("web" + i));
        }
        assertThat(evicted).containsExactly("web1", "web2", "web3");
        assertReleased();
    }

    @Test
    void aCountThatCannotBeReadAllowsNoEviction() {
        node.annotations.put(WellKnownKeys.EVICTIONS, "garbage");
        pass(job("web"));

        assertThat(evicted).isEmpty();
        assertThat(says()).contains("DrainBlocked", WellKnownKeys.EVICTIONS);
    }
}
