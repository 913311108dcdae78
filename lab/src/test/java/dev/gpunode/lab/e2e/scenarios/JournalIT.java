package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A journal that is lost with its Node, or that this release cannot read. */
@Scenario
@Tag("long")
class JournalIT {
    @Test
    void aNodeThatIsRecreatedMidTransitionLosesNothing(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var before = node.host().show();
        var hang = node.hangAtBind();
        var policy = pool.takeOver().apply();
        node.awaitReached(hang);
        var old = node.view();

        pool.client().nodes().withName(node.name()).delete();
        node.machine().register();
        assertThat(node.view().node().getMetadata().getUid())
                .isNotEqualTo(old.node().getMetadata().getUid());
        eventually(() -> {
            assertThat(node.view().journal().map(Journal::id))
                    .isEqualTo(old.journal().map(Journal::id));
            assertThat(node.view().taint()).isPresent();
        });

        hang.release();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view()).matches(NodeView::released);

        policy.workload("Container").apply().awaitReady();
        assertThat(node.drivers()).isEqualTo(before.drivers());
        assertThat(node.host().show().services()).isEqualTo(before.services());
    }

    @Test
    void aCorruptOrNewerJournalStopsHostWorkAndIsNeverOverwritten(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "custom");
        var hang = node.hangAtBind();
        var policy = pool.takeOver().set("rollout.transitionTimeout", "5s").apply();
        node.awaitReached(hang);
        int writes = node.writes();
        var journal = node.view().annotations().get(NodeView.JOURNAL);

        var corrupt = journal.substring(0, journal.length() / 2);
        node.annotate(NodeView.JOURNAL, corrupt);
        hang.release();
        policy.await(Reason.JOURNAL_UNREADABLE, node.name(), NodeView.JOURNAL);
        throughout(() -> assertHalted(node, corrupt, writes));

        var newer = journal.replaceFirst("\"formatVersion\":\\d+", "\"formatVersion\":99");
        node.annotate(NodeView.JOURNAL, newer);
        node.await(Reason.JOURNAL_UNREADABLE, "99");
        node.machine().stopAgent();
        node.await(Reason.AGENT_LOST);
        node.machine().startAgent();
        node.awaitAgent();
        node.await(Reason.JOURNAL_UNREADABLE);
        assertHalted(node, newer, writes);

        // The remedy that the message gives.
        node.annotate(NodeView.JOURNAL, null);
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsEntry(DCGM, "custom");
    }

    @Test
    void aCorruptStateFileStopsHostWorkAndIsNeverOverwritten(NodePool pool) throws IOException {
        var node = pool.node(Preset.CLEAN);
        var mirror = Files.createDirectories(node.host().root().resolve("var/lib/gpunode"))
                .resolve("state.json");
        Files.writeString(mirror, "{\"applied\":");

        var policy = pool.policy("Passthrough")
                .apply()
                .await(Reason.JOURNAL_UNREADABLE, node.name(), "/var/lib/gpunode/state.json");
        throughout(() -> assertThat(mirror).hasContent("{\"applied\":"));
        node.assertUntouched();

        Files.delete(mirror);
        policy.awaitReady();
        node.assertAllOnVfio();
    }

    private static void assertHalted(TestNode node, String journal, int writes) {
        var view = node.view();
        assertThat(view.annotations()).containsEntry(NodeView.JOURNAL, journal);
        assertThat(view.paused()).contains(DCGM);
        assertThat(view.taint()).isPresent();
        assertThat(node.writes()).isEqualTo(writes);
    }
}
