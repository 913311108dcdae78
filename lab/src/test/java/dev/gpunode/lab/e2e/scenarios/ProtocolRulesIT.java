package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Preset;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The rules that each prevent a race or a deadlock. The one that needs a stopped operator is in {@link OutagesIT}. */
@Scenario
@Tag("long")
class ProtocolRulesIT {
    @Test
    void anOpenJournalFinishesBeforeAChangedTargetIsRead(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var before = node.drivers();
        var hang = node.hangAtBind();
        var policy = pool.takeOver().apply();
        node.awaitReached(hang);
        var first = node.gpuNode().getSpec().revision();

        policy.workload("Container").apply();
        eventually(() -> assertThat(node.gpuNode().getSpec().revision()).isNotIn(first, null));
        var states = new CopyOnWriteArrayList<Map<String, String>>();
        node.host().beforeEachRequest((number, request) -> states.add(node.drivers()));
        node.machine().killAgent();
        hang.release();

        policy.awaitReady();
        assertThat(states)
                .anyMatch(drivers -> drivers.values().stream().allMatch(VFIO::equals), "the first target was reached");
        assertThat(node.drivers()).isEqualTo(before);
        assertThat(node.history().stream()
                        .flatMap(view -> view.journal().stream())
                        .map(journal -> journal.to().revision())
                        .distinct())
                .containsExactly(first, policy.get().getStatus().revision());
        assertThat(node.history().stream()
                        .flatMap(view -> view.taint().stream())
                        .distinct())
                .as("grants")
                .hasSize(2);
    }

    @Test
    void actingIsOnTheNodeBeforeTheFirstHostWrite(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var atEachWrite = new CopyOnWriteArrayList<NodeView>();
        node.host().beforeEachRequest((number, request) -> atEachWrite.add(node.view()));
        var lift = node.refuseAgentUpdates("'gpunode.dev/journal' in variables.before");
        var policy = pool.takeOver().apply();

        node.await(Reason.RETRYING, "refused by the test");
        assertThat(node.view()).matches(view -> view.hasJournal() && !view.acting());
        throughout(() -> assertThat(node.writes()).isZero());

        lift.run();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(atEachWrite).hasSize(node.writes()).allMatch(NodeView::acting);
    }

    @Test
    void whileAKilledAgentsChildHoldsTheHostLockNoStepRollbackOrRestoreRuns(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        node.label(DCGM, "true");
        var once = new AtomicBoolean();
        var lastWrite =
                node.host().hang(request -> request.writesTo("vfio-pci/bind", AUDIO_1) && !once.getAndSet(true));
        var policy = pool.takeOver().set("rollout.transitionTimeout", "5s").apply();
        node.awaitReached(lastWrite);
        int writes = node.writes();

        node.machine().killAgent();
        node.awaitAgent();
        node.await(Reason.REBOOT_REQUIRED, AUDIO_1);
        assertThat(node.writes()).isEqualTo(writes);

        // The host now looks finished, so only the lock keeps the agent from restoring the labels.
        assertThat(node.host().write("/sys/bus/pci/drivers/vfio-pci/bind", AUDIO_1.getBytes(StandardCharsets.UTF_8)))
                .isEqualTo(Errno.OK);
        node.assertAllOnVfio();
        throughout(() -> {
            assertThat(node.writes()).isEqualTo(writes + 1);
            assertThat(node.view().paused()).contains(DCGM);
            assertThat(node.view().journal())
                    .get()
                    .matches(journal -> !journal.progress().rollingBack());
        });

        lastWrite.release();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view().labels()).containsEntry(DCGM, "true");
    }

    @Test
    void theTaintIsNeverRemovedWhileAJournalIsThere(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var hang = node.hangAtBind();
        var policy = pool.takeOver().apply();
        node.awaitReached(hang);

        // With its policy gone, only the journal keeps the grant in place.
        policy.delete();
        throughout(() -> assertThat(node.view().taint()).isPresent());

        hang.release();
        node.awaitReleased();
        node.await(Reason.NO_POLICY);
        node.assertAllOnVfio();
        assertThat(node.history())
                .filteredOn(NodeView::hasJournal)
                .isNotEmpty()
                .allMatch(view -> view.taint().isPresent());
    }

    @Test
    void anActingJournalKeepsItsPauseAndTaintUntilTheLostAgentReturns(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var operand = pool.workloads().operand(node, DCGM, "custom");
        var hang = node.hangAtBind();
        var policy = pool.takeOver().set("rollout.transitionTimeout", "5s").apply();
        node.awaitReached(hang);
        node.machine().stopAgent();
        hang.release();
        var journal = node.view().journal().orElseThrow();

        policy.await(Reason.AGENT_LOST, node.name(), "half changed");
        throughout(() -> {
            var view = node.view();
            assertThat(view.journal()).contains(journal);
            assertThat(view.paused()).contains(DCGM);
            assertThat(view.taint()).contains(journal.grant());
            assertThat(operand.pods()).isEmpty();
        });

        node.machine().startAgent();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(node.view()).matches(NodeView::released);
        assertThat(node.view().labels()).containsEntry(DCGM, "custom");
        operand.awaitRunning();
    }
}
