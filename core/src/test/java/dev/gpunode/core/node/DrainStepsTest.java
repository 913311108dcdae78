package dev.gpunode.core.node;

import static dev.gpunode.core.TestPods.job;
import static dev.gpunode.core.TestPods.staticPod;
import static dev.gpunode.core.TestPods.terminating;
import static dev.gpunode.core.TestPods.tolerant;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.rollout.RolloutQueue;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class DrainStepsTest {
    private final TestNode node = new TestNode("n", TestNode.policy("1")).granted();
    private final TestOperator operator = new TestOperator(node);

    private void grant(String id) {
        node.spec =
                node.spec.withGrant(Grant.issue(id, "p", node.request(), operator.now.plus(Duration.ofMinutes(30))));
    }

    private void assertReleased() {
        assertThat(node.spec.grant()).isNull();
        assertThat(node.taints).isEmpty();
        assertThat(node.annotations).doesNotContainKeys(WellKnownKeys.DO_NOT_DISRUPT, WellKnownKeys.DO_NOT_DISRUPT_WAS);
    }

    @Test
    void oneRefusalInTheDryRunSparesEveryPodAndFreesTheSlot() {
        operator.refusedInDryRun.put("db", "The disruption budget db needs 1 healthy pods");
        operator.reconcileWith(job("db"), tolerant("web"));

        assertThat(operator.evicted).isEmpty();
        assertReleased();
        assertThat(operator.ready()).contains("DrainBlocked", "ns/db", "budget db");
    }

    @Test
    void aStaticPodSparesItsNeighbours() {
        operator.reconcileWith(staticPod("static"), job("web"));

        assertThat(operator.evicted).isEmpty();
        assertReleased();
    }

    @Test
    void aPodThatIsTerminatingMustGoBeforeOthersAreEvicted() {
        var slow = terminating("slow", operator.now.plusSeconds(30));
        operator.reconcileWith(slow, job("web"));
        assertThat(node.taints).isNotEmpty();

        operator.now = operator.now.plusSeconds(90);
        operator.reconcileWith(slow, job("web"));
        assertThat(operator.evicted).isEmpty();
        assertReleased();
        assertThat(operator.ready()).contains("DrainBlocked", "ns/slow", "grace period");
    }

    @Test
    void aProtectedPodIsEvictedOnlyOnceEveryKindOfItIsListed() {
        var notebook = job("notebook", Protection.BARE_PODS, Protection.LOCAL_DATA);
        node.policy = TestNode.policy("1, alsoEvict: [BarePods]");
        operator.reconcileWith(notebook, job("web"));
        assertThat(operator.evicted).isEmpty();
        assertThat(operator.ready()).contains("DrainBlocked", "ns/notebook", "add LocalData to spec.rollout.alsoEvict");

        node.policy = TestNode.policy("1, alsoEvict: [BarePods, LocalData]");
        operator.reconcileWith(notebook, job("web"));
        assertThat(operator.evicted).containsExactly("notebook", "web");
    }

    @Test
    void aNodeThatIsWaitedForKeepsItsTaintAndThenGetsAWholeTimeoutForItsEvictions() {
        operator.now = operator.now.plus(Duration.ofDays(2));
        operator.reconcileWith(job("notebook", Protection.BARE_PODS), job("web"));
        assertThat(node.member().node().taintedBy()).contains("g1");

        operator.reconcileWith(job("web"));
        operator.now = operator.now.plus(Duration.ofMinutes(29));
        operator.reconcileWith(terminating("web", operator.now.plusSeconds(600)));
        assertThat(operator.evicted).containsExactly("web");
        assertThat(node.member().node().taintedBy()).contains("g1");

        operator.now = operator.now.plus(Duration.ofMinutes(2));
        operator.reconcileWith(terminating("web", operator.now.plusSeconds(480)));
        assertReleased();
        assertThat(operator.ready()).contains("drainTimeout");
    }

    @Test
    void aLongWaitStartsNoChangeOutsideTheWindow() {
        node.policy = TestNode.policy("1, windows: [{start: '00:00', duration: 2h}]");
        operator.reconcileWith(job("notebook", Protection.BARE_PODS));

        operator.now = operator.now.plus(Duration.ofHours(3));
        operator.reconcileWith();
        assertReleased();
        assertThat(operator.ready()).startsWith("OutsideWindow");
    }

    @Test
    void aNodeYieldsItsSlotOnlyWhileAPodHoldsUpItsDrain() {
        var asked = new Deferral(RolloutQueue.gaveWay(node.member()), null);
        node.spec = node.spec.askedToYield(asked);
        operator.reconcileWith(job("web"));
        assertThat(operator.evicted).containsExactly("web");
        assertThat(node.spec.grant()).isNotNull();

        operator.reconcileWith(job("notebook", Protection.BARE_PODS));
        assertReleased();
    }

    @Test
    void aPodThatKeepsComingBackIsEvictedThreeTimesUntilAnAdminRetries() {
        for (int i = 1; i <= 3; i++) {
            operator.reconcileWith(tolerant("sticky" + i), job("web"));
            operator.reconcileWith(job("web"));
        }
        operator.reconcileWith(tolerant("sticky4"), job("web"));
        assertReleased();
        grant("g2");
        operator.reconcileWith(tolerant("sticky4"), job("web"));
        assertThat(operator.evicted).containsExactly("sticky1", "sticky2", "sticky3");
        assertThat(operator.ready()).contains("DrainBlocked", "ns/sticky4", "tolerates");

        node.annotations.put(WellKnownKeys.RETRY, "1");
        grant("g3");
        operator.reconcileWith(tolerant("sticky4"));
        assertThat(operator.evicted).endsWith("sticky4");
    }

    @Test
    void theOthersFollowOnceAPodThatCouldComeBackHasNot() {
        operator.reconcileWith(tolerant("roamer"), job("web"));
        operator.reconcileWith(job("web"));
        assertThat(operator.evicted).containsExactly("roamer");

        operator.now = operator.now.plusSeconds(10);
        operator.reconcileWith(job("web"));
        operator.reconcileWith();
        assertThat(operator.evicted).containsExactly("roamer", "web");
        assertThat(node.spec.grant().cleared()).isTrue();

        node.converged = true;
        operator.reconcileWith();
        assertThat(node.annotations).isEmpty();
    }

    @Test
    void newGrantsDoNotStartTheCountAgain() {
        for (int i = 1; i <= 5; i++) {
            grant("g" + i);
            operator.reconcileWith(job("web" + i));
        }
        assertThat(operator.evicted).containsExactly("web1", "web2", "web3");
        assertReleased();
    }

    @Test
    void aCountThatCannotBeReadAllowsNoEviction() {
        node.annotations.put(WellKnownKeys.EVICTIONS, "garbage");
        operator.reconcileWith(job("web"));

        assertThat(operator.evicted).isEmpty();
        assertThat(operator.ready()).contains("DrainBlocked", WellKnownKeys.EVICTIONS);
    }

    @Test
    void aGrantIsClearedOnlyForTheGpusThatWereDrained() {
        var wide = node.request();
        node.report = report -> report.request(TestApi.request(wide.revision(), List.of(), List.of()));
        operator.reconcileWith(job("web"));
        assertThat(operator.evicted).isEmpty();
        assertThat(node.spec.grant().cleared()).isTrue();
        assertThat(node.spec.grant().covers(wide)).isFalse();
    }

    @Test
    void theStatusShowsThePhase() {
        operator.reconcileWith(job("web"));
        assertThat(node.phase).isEqualTo("Draining");
        operator.reconcileWith();
        assertThat(node.phase).isEqualTo("Drained");
    }

    @Test
    void aNewPhaseAloneIsWrittenOnlyAfterADelay() {
        operator.reconcileWith();
        node.phase = "Requested";

        var due = operator.reconcile();
        assertThat(node.phase).isEqualTo("Requested");
        assertThat(due).isEqualTo(TestNode.NOW.plusSeconds(3));

        operator.now = due;
        operator.reconcile();
        assertThat(node.phase).isEqualTo("Drained");
    }

    @Test
    void thePhaseIsLeftOutForAnAgentOfAnEarlierRelease() {
        node.report = report -> report.fromEarlierRelease();
        operator.reconcileWith(job("web"));
        assertThat(operator.evicted).containsExactly("web");
        assertThat(node.phase).isNull();
    }
}
