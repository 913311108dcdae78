package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.HostFixture.GPU;
import static dev.gpunode.core.agent.HostFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.Phase;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class SoakTest {
    private static final String SOAK = "rollout: {soak: 10m}";

    private final AgentFixture world = new AgentFixture(AgentFixture.PLUGINS).withHealth(SOAK);
    private final String previous = world.assignment.revision();

    /** Changes the node to a new device plugin, and returns that revision. */
    private String change(boolean canary) {
        world.now = world.now.plusSeconds(60);
        world.assign(Workload.CONTAINER, "devicePlugin: {source: Managed, version: v0.17.1}");
        world.grantRequest();
        world.grant = canary ? world.grant.forCanary() : world.grant;
        world.settle();
        world.release();
        assertThat(world.settle().converged()).isTrue();
        return world.assignment.revision();
    }

    private String failCanary() {
        var revision = change(true);
        world.xid(GPU, 119, FaultClass.RESET);
        world.settle();
        return revision;
    }

    @Test
    void aHealthyNodeEndsItsSoakOnTime() {
        var revision = change(true);
        world.xid(GPU, 13, FaultClass.IGNORE);

        assertThat(world.settleAfter(Duration.ofSeconds(599)).health().soak())
                .isEqualTo(new HealthReport.Soaking(revision, null));
        assertThat(world.settleAfter(Duration.ofSeconds(1)).health().soak()).isNull();
    }

    @Test
    void aFaultOnTheCanaryFailsTheRevisionAtOnceAndAsksForARollback() {
        var revision = failCanary();

        assertThat(world.report.failed()).containsExactly(revision);
        assertThat(world.report.health().soak().failure()).contains("Xid 119");
        assertThat(world.report.request())
                .extracting(DisruptionRequest::purpose, DisruptionRequest::revision)
                .containsExactly(Purpose.ROLLBACK, previous);
        assertThat(world.report.applied().revision()).isEqualTo(revision);
    }

    @Test
    void aReportThatIsOnlyRepeatedShowsTheFailureTogetherWithTheFault() {
        var revision = change(true);
        world.assign(Workload.CONTAINER, "devicePlugin: {source: Managed, version: v0.17.2}");
        world.grantRequest();
        world.xid(GPU, 119, FaultClass.RESET);

        world.until(Decision.Patch.class::isInstance);

        assertThat(world.report.health().soak().failure()).contains("Xid 119");
        assertThat(world.report.failed()).containsExactly(revision);
    }

    @Test
    void aCanaryThatWasRolledBackDoesNotTryTheRevisionAgainByItself() {
        var revision = failCanary();
        world.grantRequest().settle();
        world.release();
        world.boot();
        var report = world.settleAfter(Duration.ofDays(2));

        assertThat(report.applied().revision()).isEqualTo(previous);
        assertThat(report.failed()).containsExactly(revision);
        assertThat(report.request()).isNull();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "Xid 119");

        world.annotations.put(WellKnownKeys.RETRY, "1");
        assertThat(world.settle().request().revision()).isEqualTo(revision);
    }

    @Test
    void theRevisionStaysFailedIfTheFaultGoesBeforeTheRollback() {
        var revision = failCanary();
        world.boot();

        assertThat(world.settleAfter(Duration.ofHours(1)).failed()).containsExactly(revision);
        assertThat(world.report.request().purpose()).isEqualTo(Purpose.ROLLBACK);
    }

    @Test
    void aFailedRollbackIsNotRepeatedAndARetryStartsTheSoakAgain() {
        var revision = failCanary();
        world.grantRequest();
        var good = world.check;
        world.check = gpus -> new OperandPod.Check(1, "no CUDA", false);
        world.until(decision -> world.phase() == Phase.ROLLING_BACK).check = good;
        world.checkAgain();
        world.settleOverTime();
        world.release();
        assertThat(world.settle().request()).isNull();
        assertThat(world.report.failed()).containsExactly(revision);
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "cannot be rolled back");

        world.annotations.put(WellKnownKeys.RETRY, "1");
        assertThat(world.settle().failed()).isEmpty();
        assertThat(world.report.health().soak()).isEqualTo(new HealthReport.Soaking(revision, null));
    }

    @Test
    void aRollbackThatRunsOutOfTimeIsTriedThreeTimes() {
        failCanary();
        var good = world.check;
        for (int i = 0; i < 3; i++) {
            world.grantRequest().check = gpus -> null;
            world.settle();
            world.now = world.now.plus(Duration.ofMinutes(21));
            world.until(decision -> world.phase() == Phase.ROLLING_BACK).check = good;
            world.settle();
            world.release();
            assertThat(world.settle().request()).isNull();
            world.settleAfter(Duration.ofMinutes(11));
        }

        assertThat(world.report.request()).isNull();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "cannot be rolled back.");
    }

    @Test
    void aCorrectedPolicyIsFollowedInsteadOfTheRollback() {
        failCanary();
        world.assign(Workload.PASSTHROUGH);

        assertThat(world.settle().request())
                .extracting(DisruptionRequest::purpose, DisruptionRequest::revision)
                .containsExactly(null, world.assignment.revision());
    }

    @Test
    void aFaultOnANodeThatIsNotTheCanaryOnlyProlongsItsSoak() {
        change(false);
        world.xid(GPU, 119, FaultClass.RESET);
        world.settle();
        assertThat(world.settleAfter(Duration.ofHours(1)).health().soak()).isNotNull();
        assertThat(world.report.failed()).isEmpty();

        world.annotations.put(WellKnownKeys.CLEAR_FAULTS, "1");
        assertThat(world.settle().health().soak()).isNull();
    }

    @Test
    void aFaultFromBeforeTheChangeOrAfterTheSoakFailsNothing() {
        world.xid(OTHER, 54, FaultClass.SERVICE);
        world.settle();
        change(true);
        world.settleAfter(Duration.ofMinutes(10));
        world.xid(GPU, 119, FaultClass.RESET);

        assertThat(world.settle().failed()).isEmpty();
        assertThat(world.report.health().soak()).isNull();
    }

    @Test
    void theSoakOutlastsARebootAndAnEmptySpec() {
        change(true);
        var assignment = world.assignment;
        world.boot();
        world.settle();
        world.assignment = null;
        world.health = HealthSettings.DEFAULT;
        world.settle();
        world.withHealth(SOAK).assignment = assignment;

        assertThat(world.settle().health().soak()).isNotNull();
    }

    @Test
    void removingTheSoakFromThePolicyEndsIt() {
        change(true);

        assertThat(world.withHealth("rollout: {soak: 0s}").settle().health().soak())
                .isNull();
    }
}
