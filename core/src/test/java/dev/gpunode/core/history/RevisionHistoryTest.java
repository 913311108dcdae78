package dev.gpunode.core.history;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestTargets;
import dev.gpunode.core.policy.RememberedRollout;
import dev.gpunode.core.stored.Stored;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RevisionHistoryTest {

    private final List<Revision> stored = new ArrayList<>();

    private static GpuNodePolicy policy(int version, int priority) {
        return TestTargets.policy("priority: %d, driver: {version: 580.1.%d}".formatted(priority, version));
    }

    private RevisionHistory history() {
        return RevisionHistory.of("p", stored);
    }

    private Revision next(GpuNodePolicy policy) {
        return history().next(policy, TestNode.NOW).orElseThrow();
    }

    private Revision store(GpuNodePolicy policy, boolean succeeded, String... failed) {
        var revision = next(policy)
                .with(new RevisionOutcome(
                        succeeded,
                        false,
                        Stream.of(failed)
                                .map(node -> new RevisionOutcome.Failure(node, "j0", null))
                                .toList(),
                        null,
                        null,
                        null));
        stored.add(revision);
        return revision;
    }

    @Test
    void keepsTheNewestTenTheLastGoodAndThoseThatNodesRun() {
        var good = store(policy(0, 0), true);
        var run = store(policy(1, 0), false);
        var old = store(policy(2, 0), false);
        IntStream.range(3, 13).forEach(version -> store(policy(version, 0), false));

        assertThat(history().lastGood()).contains(good);
        assertThat(history().surplus(run.id()::equals)).containsExactly(old);
    }

    @Test
    void prefersARevisionThatHasNotFailed() {
        var good = store(policy(1, 0), true);
        store(policy(2, 0), true, "a");
        assertThat(history().lastGood()).contains(good);
    }

    @Test
    void onlyAnotherTargetLeavesAFailureBehind() {
        store(policy(1, 0), false, "a");
        assertThat(next(policy(1, 7)).result().failedOn()).containsExactly("a");
        assertThat(next(policy(2, 0)).result().failedOn()).isEmpty();
        assertThat(next(TestTargets.policy(
                                "driver: {version: 580.1.1, imagePullSecrets: [s]}, startupTaint: t, tolerations: [{operator: Exists}]"))
                        .result()
                        .failedOn())
                .containsExactly("a");
    }

    @Test
    void aStaleCopyOfThePolicyIsNoEdit() {
        var newer = policy(2, 0);
        newer.getMetadata().setGeneration(2L);
        store(newer, false, "a");
        assertThat(history().next(policy(1, 0), TestNode.NOW)).isEmpty();
    }

    @Test
    void anUnreadableRevisionIsLeftAloneAndLiftsNoHalt() {
        var policy = policy(1, 0);
        var first = next(policy);
        stored.add(new Revision("p", first.id(), 1, "1", first.content(), new Stored.Unreadable<>("is corrupt")));
        policy.setStatus(policy.getStatus()
                .with(new RolloutMemory("ns", RememberedRollout.targetOf(policy.getSpec()), List.of("a"), null)));

        assertThat(next(policy).number()).isEqualTo(2);
        assertThat(next(policy).result().failedOn()).containsExactly("a");
        assertThat(history().surplus(id -> false)).isEmpty();
    }

    @Test
    void whatIsStoredReadsBackWhole() {
        var outcome = store(policy(2, 0), true, "a").outcome();
        assertThat(RevisionOutcome.FORMAT.read(
                        RevisionOutcome.FORMAT.write(outcome.readable().orElseThrow())))
                .isEqualTo(outcome);
        var content = next(policy(1, 0)).content();
        assertThat(Revision.Content.FORMAT.read(
                        Revision.Content.FORMAT.write(content.readable().orElseThrow())))
                .isEqualTo(content);
    }

    @Test
    void aRevisionIsNamedAfterItsPolicyItsIdAndItsNumber() {
        var revision = next(policy(1, 0));
        assertThat(revision.atVersion("7").name()).isEqualTo("p-" + revision.id() + "-1");
        assertThat(new Revision("p".repeat(253), "id", 1, "", revision.content(), revision.outcome()).name())
                .hasSizeLessThan(63);
    }
}
