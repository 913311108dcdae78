package dev.gpunode.core.history;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OutcomeRecorderTest {
    private final TestNode node = new TestNode("a", TestNode.policy("1"));
    private final List<Revision> stored = new ArrayList<>();

    private void store(String... failed) {
        var failures = Stream.of(failed)
                .map(name -> new RevisionOutcome.Failure(name, "j0", null))
                .toList();
        var revision =
                RevisionHistory.of("p", stored).next(node.policy, TestNode.NOW).orElseThrow();
        stored.add(revision.with(new RevisionOutcome(false, false, failures, null, null, null)));
    }

    private List<Revision> changed(TestNode... nodes) {
        var members = Stream.of(nodes).map(TestNode::member).toList();
        return new OutcomeRecorder(
                        node.policy,
                        RevisionHistory.of("p", stored),
                        FleetSummary.of(members),
                        name -> members.stream()
                                .filter(each -> each.name().equals(name))
                                .findFirst())
                .changed();
    }

    @Test
    void aRevisionSucceedsWithItsFirstNodeAndCompletesWithItsLast() {
        store();
        node.publishing(Reason.CONVERGED).updated = true;
        var first = changed(node, new TestNode("b", node.policy)).get(0).result();
        assertThat(first.succeeded()).isTrue();
        assertThat(first.completed()).isFalse();
        assertThat(changed(node).get(0).result().completed()).isTrue();
    }

    @Test
    void anEarlierRevisionCanStillSucceed() {
        store();
        var earlier = node.policy.revision();
        node.updated = true;
        node.policy = TestNode.policy("p", "workload: Container");
        store();
        assertThat(changed(node))
                .singleElement()
                .matches(revision ->
                        revision.id().equals(earlier) && revision.result().succeeded());
    }

    @Test
    void aFailureIsStoredWithItsTransitionAndItsCause() {
        store();
        node.failed = true;
        var past = new PastTransition(
                "j7",
                "g7",
                node.spec.revision(),
                PastTransition.Outcome.ROLLED_BACK,
                "boot",
                TestNode.NOW,
                "The bind failed.",
                null);
        node.report = report -> report.history(List.of(past));
        var outcome = changed(node).get(0).result();
        assertThat(outcome.failures()).containsExactly(new RevisionOutcome.Failure("a", "j7", null));
        assertThat(outcome.cause()).isEqualTo("Node a failed. The bind failed.");
    }

    @Test
    void aRetryThatSucceededStopsCountingAlthoughTheNodeHasMovedOn() {
        store("a");
        var revision = node.policy.revision();
        var failed = new PastTransition(
                "j0",
                "g0",
                revision,
                PastTransition.Outcome.ROLLED_BACK,
                "boot",
                TestNode.NOW,
                "The bind failed.",
                null);
        var retried = new PastTransition(
                "j1", "g1", revision, PastTransition.Outcome.SUCCEEDED, "boot", TestNode.NOW, null, null);
        var policy = node.policy;
        var moved = new TestNode("a", TestNode.policy("other", "workload: Container"));
        moved.report = report -> report.history(List.of(failed, retried));
        var recorder = new OutcomeRecorder(
                policy,
                RevisionHistory.of("p", stored),
                FleetSummary.of(List.of()),
                name -> Optional.of(moved.member()));
        assertThat(recorder.changed())
                .singleElement()
                .matches(it -> it.result().failures().isEmpty());
        moved.report = report -> report.history(List.of(retried, failed));
        assertThat(recorder.changed())
                .singleElement()
                .matches(it -> it.result().failedOn().equals(List.of("a")));
    }

    @Test
    void anEditOfTheRolloutSettingsIsStored() {
        store();
        node.policy = TestNode.policy("3");
        assertThat(changed(node).get(0).result().rollout())
                .isEqualTo(node.policy.getSpec().rollout());
    }

    @Test
    void aDeletedNodeCountsUntilThePolicyIsRetried() {
        store("gone");
        assertThat(changed()).isEmpty();
        node.policy.getMetadata().setAnnotations(Map.of(WellKnownKeys.RETRY, "1"));
        assertThat(changed())
                .singleElement()
                .matches(revision -> revision.result().failures().isEmpty());
    }

    @Test
    void aNodeThatGetsAnotherTargetStillCounts() {
        store("a");
        node.spec = new TestNode("a", TestNode.policy("q", "workload: Container")).spec;
        assertThat(changed(node).get(0).result().failures())
                .containsExactly(new RevisionOutcome.Failure("a", null, null));
    }

    @ParameterizedTest
    @CsvSource({"true, false, 0", "false, false, 1", "false, true, 0"})
    void aNodeOfTheSameNameEndsTheHaltOnlyIfItIsTheSameHostOrIsRetried(boolean sameHost, boolean retried, int left) {
        store("a");
        node.updated = sameHost;
        if (retried) {
            node.annotations.put(WellKnownKeys.RETRY, "1");
        }
        var changed = changed(node);
        assertThat((changed.isEmpty() ? stored : changed).get(0).result().failures())
                .hasSize(left);
    }
}
