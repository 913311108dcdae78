package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.GPU;
import static dev.gpunode.core.agent.AgentFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import org.junit.jupiter.api.Test;

class DryRunTest {
    private final AgentFixture world = new AgentFixture();

    private HostSnapshot snapshot() {
        var host = world.observed().host();
        return HostSnapshot.read(
                        HostSnapshot.of(host, world.stateFile().past(host)).write())
                .readable()
                .orElseThrow();
    }

    private DryRun dryRun() {
        var observed = world.observed();
        return DryRun.of(world.assignment, observed.node(), observed.pods(), world.report, snapshot(), world.now);
    }

    private void assertBlockedBy(Reason reason) {
        assertThat(((DryRun.Blocked) dryRun()).blockers())
                .extracting(StatusReason::reason)
                .containsExactly(reason);
    }

    @Test
    void aChangeIsWhatTheAgentThenRequestsAndPauses() {
        world.labels.put(DeployLabels.DRA_PLUGIN, "true");
        world.assign(Workload.PASSTHROUGH);

        var change = (DryRun.Change) dryRun();

        assertThat(change.firstSetUp()).isFalse();
        assertThat(change.request()).isEqualTo(world.settle().request());
        assertThat(change.steps()).map(Step::describe).isNotEmpty().isEqualTo(world.report.plan());
        assertThat(DryRun.warnings(world.assignment, world.observed().node(), world.report, snapshot()))
                .isEqualTo(world.report.warnings());
        world.granted().until(Decision.Write.class::isInstance);
        assertThat(change.paused())
                .containsExactlyElementsOf(
                        world.journal().orElseThrow().labels().keySet());
    }

    @Test
    void theAppliedRevisionIsInPlace() {
        assertThat(dryRun()).isEqualTo(new DryRun.InPlace(world.report.applied()));
    }

    @Test
    void aMissingCardBlocks() {
        world.drivers.remove(GPU);
        assertBlockedBy(Reason.DEVICE_MISSING);
    }

    @Test
    void aRevisionThatHasFailedBlocks() {
        world.fails = new HostWrite.Bind(OTHER, "vfio-pci")::equals;
        world.granted().settleOverTime();
        assertBlockedBy(Reason.TRANSITION_FAILED);
    }

    @Test
    void afterAFailedRollbackThePlannerIsGivenTheSamePastAsOnTheNode() {
        world.fails = HostWrite.Bind.class::isInstance;
        world.granted().settleOverTime();
        var snapshot = snapshot();

        var past = snapshot.checkpoint(world.report).past(snapshot.host());

        assertThat(past.leftHalfway()).isTrue();
        assertThat(past).isEqualTo(world.stateFile().past(world.observed().host()));
    }
}
