package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How a transition ends when an operand does not start or a write fails, and when the agent tries again. */
class EndingsTest {
    private static final OperandKind NEW_PLUGIN = OperandKind.SANDBOX_DEVICE_PLUGIN;

    private final AgentFixture world = new AgentFixture(AgentFixture.PLUGINS);

    private Failure failure() {
        return world.stateFile().failures().get(0);
    }

    @ParameterizedTest
    @CsvSource({
        "3, CrashLoopBackOff, 0, OPERAND_CRASHED, exited 3 times, false",
        "0, ImagePullBackOff, 4, IMAGE_PULL_FAILED, ImagePullBackOff, true",
        "0, ContainerCreating, 30, TIMED_OUT, ran out of time, true"
    })
    void anOperandThatDoesNotStartIsRolledBack(
            int restarts, String waiting, int minutes, FailureKind kind, String said, boolean retried) {
        world.granted().breakPods(NEW_PLUGIN, restarts, waiting);
        world.settle();
        world.settleAfter(Duration.ofMinutes(minutes));

        var blocker = world.assertBlockedBy(Reason.TRANSITION_FAILED, said, "The host was rolled back");
        assertThat(blocker.remedies()).contains(Remedy.inspectPod("gpunode", NEW_PLUGIN.toString()));
        assertThat(failure().cause().kind()).isEqualTo(kind);
        assertThat(failure().retry() != null).isEqualTo(retried);
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLED_BACK);
        assertThat(world.report.serving()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"CrashLoopBackOff, 0", "ContainerCreating, 31", ", 31"})
    void aWaitEndsWithNoFailureWhenThePolicyIsReverted(String waiting, int seconds) {
        world.granted().breakPods(NEW_PLUGIN, 0, waiting);
        world.settle();
        world.assign(Workload.CONTAINER);

        assertThat(world.settleAfter(Duration.ofSeconds(seconds)).converged()).isTrue();
        assertThat(world.report.failed()).isEmpty();
        assertThat(world.lastTransition().cause()).contains("when the policy moved");
    }

    @Test
    void aPodThatNeverAppearsIsGivenUpWhenThePolicyMovesOn() {
        world.granted().kubelet = pod -> pod.kind() == NEW_PLUGIN ? null : pod;
        world.settle();
        world.assign(Workload.CONTAINER);
        world.settleAfter(Duration.ofSeconds(29));
        assertThat(world.phase()).isEqualTo(Phase.RESTORING);

        assertThat(world.settleAfter(Duration.ofSeconds(2)).converged()).isTrue();
    }

    @Test
    void aRollbackWhosePluginDoesNotReturnLeavesNoHalfChangedHost() {
        world.granted().kubelet = pod -> pod.kind().isAddOn() ? null : pod;
        world.settle();
        world.settleAfterDeadline();

        assertThat(world.settleAfterDeadline().halfChanged()).isFalse();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "before the GPUs were advertised again");
        assertThat(world.report.blockers()).extracting(StatusReason::reason).contains(Reason.OPERAND_NOT_READY);
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLBACK_FAILED);
    }

    @Test
    void aTemporaryFailureIsRetriedThreeTimesAtGrowingIntervals() {
        world.fails = new HostWrite.Bind(OTHER, "vfio-pci")::equals;
        world.granted().settleOverTime();
        for (int minutes : List.of(2, 10, 20)) {
            assertThat(world.settleAfter(Duration.ofMinutes(minutes - 1)).request())
                    .isNull();
            world.now = world.now.plus(Duration.ofMinutes(1));
            world.grantRequest().settleOverTime();
        }

        assertThat(world.settleAfter(Duration.ofDays(1)).request()).isNull();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "The agent could not bind", "Fix the cause");
    }

    @Test
    void rebootsAreRetriedOnlyOnce() {
        world.granted().untilBind().restartHost();
        world.untilBind().restartHost();
        world.checkAgain();
        world.settle();
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "2 reboots", "retry 1 of 3");

        world.now = failure().retry().at();
        world.grantRequest().untilBind().restartHost();
        world.untilBind().restartHost();
        world.settle();
        assertThat(failure().retry()).isNull();
    }

    @Test
    void aHalfChangedHostIsReappliedLaterAndThenSaysSo() {
        world.granted().breakPods(NEW_PLUGIN, 3, "CrashLoopBackOff");
        world.fails = new HostWrite.Bind(OTHER, "nvidia")::equals;
        assertThat(world.settleOverTime().halfChanged()).isTrue();
        world.assertBlockedBy(
                Reason.TRANSITION_FAILED,
                "The rollback failed too.",
                "half changed",
                "reapplies the previous target at");

        world.fails = write -> false;
        world.release();
        assertThat(world.settleAfter(Duration.ofMinutes(3)).halfChanged()).isFalse();
        assertThat(world.drivers.values()).containsOnly("nvidia");
        world.assertBlockedBy(Reason.TRANSITION_FAILED, "The host has recovered", "Fix the cause");
    }

    @Test
    void theWordsOfAnErrorDoNotChangeItsReason() {
        var cause =
                Cause.of(FailureKind.STEP_FAILED, "It failed validation: a container does not fit the hardware: no.");
        var failure = new Failure("r", null, cause, null, Failure.HostState.ROLLED_BACK, null, null);

        assertThat(failure.blocker("n", world.now).reason()).isEqualTo(Reason.TRANSITION_FAILED);
    }

    private Assignment failAtPassthrough() {
        world.granted().breakPods(NEW_PLUGIN, 3, "CrashLoopBackOff");
        world.settle();
        world.release();
        return world.assignment;
    }

    @Test
    void aFailureStaysUnderARevisionThatAsksTheSameOfTheHost() {
        var failed = failAtPassthrough();
        world.assign(Workload.PASSTHROUGH, AgentFixture.PLUGINS + ", priority: 7");
        assertThat(world.assignment.revision()).isNotEqualTo(failed.revision());
        assertThat(world.settle().request()).isNull();
        assertThat(world.report.failed()).containsExactly(world.assignment.revision());
    }

    @Test
    void aFailureOutlastsAnotherPolicyButNotAnotherTarget() {
        var failed = failAtPassthrough();
        world.assign(Workload.CONTAINER);
        var containers = world.assignment;
        world.assignment = new Assignment(
                "q", containers.revision(), containers.target(), containers.transitionTimeout(), null, null);
        assertThat(world.settle().failed()).containsExactly(failed.revision());

        world.assignment = containers;
        assertThat(world.settle().failed()).isEmpty();
    }

    @Test
    void aLabelThatAnAdminSetsJustBeforeTheAgentStaysAfterARollback() {
        world.granted().breakPods(NEW_PLUGIN, 3, "CrashLoopBackOff");
        world.until(decision -> world.stateFile().created().contains(NEW_PLUGIN.deployLabel()));
        world.labels.put(NEW_PLUGIN.deployLabel(), "true");
        world.settle();
        assertThat(world.lastTransition().outcome()).isEqualTo(Outcome.ROLLED_BACK);
        assertThat(world.labels).containsEntry(NEW_PLUGIN.deployLabel(), "true");
    }
}
