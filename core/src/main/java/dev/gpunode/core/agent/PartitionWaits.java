package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.TransitionPlan;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.partition.PartitionValidator;
import dev.gpunode.core.plan.state.Intent;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.plan.step.Step.Partition.Work;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Handles a GPU that is not yet ready for its next MIG instance or vGPU, or that never will be. */
record PartitionWaits(OpenTransition transition, TransitionPlan plan) {

    /** The vGPU manager tries several times to enable the virtual functions. The agent enables them itself only after this time. */
    private static final Duration MANAGER_TIMEOUT = Duration.ofMinutes(2);

    private static final Duration FUNCTIONS_TIMEOUT = Duration.ofSeconds(90);
    private static final Duration RESET_INTERVAL = Duration.ofMinutes(1);
    private static final Duration RESET_OVERTIME = Duration.ofMinutes(10);

    /** Returns what has to happen instead of the next step, if anything. */
    Optional<Decision> before(Step next) {
        if (!(next instanceof Step.Partition step)) {
            return awaitFunctions(next);
        }
        return unsupported(step)
                .map(transition::fail)
                .or(() -> rebootRequired(step)
                        .map(blocker -> resetAgain(step).orElseGet(() -> transition.report(List.of(blocker)))))
                .or(() -> loadVgpuTypes(step))
                .or(() -> awaitFunctions(step));
    }

    /** Describes the wait for a step that has no write yet. */
    StatusReason notReadyFor(Step.Partition step) {
        var problem = cardOf(step)
                .flatMap(card -> new PartitionValidator(card).problem())
                .orElse("its driver does not support that yet");
        var message = "Waiting to create %s of %s: %s. If this does not change, read the driver's log.";
        var where = observed().where();
        return StatusReason.of(Reason.TRANSITIONING, message.formatted(step.subject(), where, problem));
    }

    /** Some GPUs list their profiles only when their driver runs, or when MIG is enabled. Their profiles are validated here. */
    private Optional<Cause> unsupported(Step.Partition step) {
        if (transition.progress().rollingBack()) {
            return Optional.empty();
        }
        var refusals = plan.partitions().stream().flatMap(card -> new PartitionValidator(card).refusal().stream());
        var full = cardOf(step).filter(card -> isFull(card, step)).map(PartitionValidator::new);
        var problem = refusals.findFirst().or(() -> full.map(card -> "GPU " + step.gpu() + " " + card.noRoom()));
        return problem.map(why -> Cause.endSentence("The policy does not fit the hardware: " + why))
                .map(message -> Cause.of(FailureKind.UNSUPPORTED_PROFILE, message));
    }

    private static boolean isFull(PartitionPlanner card, Step.Partition step) {
        boolean isUsed =
                card.vgpus().listsAllTypes() && !card.vgpus().instances().isEmpty();
        return step.work() == Work.CREATE_VGPU && step.isPending() && !card.isMigBacked() && isUsed;
    }

    /** A MIG mode that a second reset could not apply needs a reboot. The node is drained, so the transition stays open for that reboot. */
    private Optional<StatusReason> rebootRequired(Step.Partition step) {
        if (step.work() != Work.RESET || transition.progress().attempts() == 0 || hasHadItsReboot()) {
            return Optional.empty();
        }
        var message =
                "The MIG mode of GPU %s on %s is pending, and a reset did not apply it%s. Reboot the node, and the change continues automatically.";
        var where = observed().where();
        return resultOf(step)
                .map(result -> result.error() == null ? "" : " (" + result.error() + ")")
                .map(error -> StatusReason.of(Reason.REBOOT_REQUIRED, message.formatted(step.gpu(), where, error)));
    }

    /** Where gpunode may reboot, only its own reboot counts. Another one may have come before the mode was set. */
    private boolean hasHadItsReboot() {
        return transition.progress().reboots() > 0
                && (transition.journal().rebootFrom() != null
                        || !observed().spec().healthSettings().reboots());
    }

    /** The cause may be temporary, so the reset is repeated for a while. */
    private Optional<Decision> resetAgain(Step.Partition step) {
        var now = observed().now();
        boolean inTime = now.isBefore(transition.progress().deadline().plus(RESET_OVERTIME));
        var due = resultOf(step)
                .filter(result -> inTime && now.isAfter(result.at().plus(RESET_INTERVAL)));
        return due.flatMap(result -> step.nextWrite()).map(Decision.Write::new);
    }

    /** Virtual functions list their types only after nvidia-vgpud has run. The manager runs it only for the functions that it has enabled. */
    private Optional<Decision> loadVgpuTypes(Step.Partition step) {
        if (step.work() != Work.CREATE_VGPU || !plan.goal().ownsDriver() || isManagerWorking()) {
            return Optional.empty();
        }
        return cardOf(step)
                .filter(card -> card.vgpus().functions() > 0
                        && card.vgpus().room().isEmpty()
                        && card.vgpus().instances().isEmpty())
                .flatMap(card -> observed().host().toolsFor(card.gpu()))
                .map(root -> new HostWrite.RunTool(
                        "load the vGPU types of " + step.gpu(), root, step.gpu(), Nvidia.VGPU_LOADER, List.of()))
                .filter(write -> observed().writes().resultOf(write).isEmpty())
                .map(Decision.Write::new);
    }

    private Optional<Decision> awaitFunctions(Step next) {
        var counts = plan.partitions().stream()
                .filter(card -> card.lacksFunctions() || card.gpu().isOn(Nvidia.PF_STUB))
                .map(card -> card.gpu().address() + " has " + card.vgpus().functions() + " of "
                        + card.vgpus().neededFunctions())
                .toList();
        if (counts.isEmpty() || !next.isOnHost() || !(isManagerWorking() || wereJustEnabled(next))) {
            return Optional.empty();
        }
        var message =
                "Waiting for virtual functions on %s: %s. If none appear, enable SR-IOV in the firmware, and read the vGPU manager's log.";
        var wait = StatusReason.of(
                Reason.TRANSITIONING, message.formatted(observed().where(), Messages.some(counts)));
        return Optional.of(transition.waitUntilDeadline(wait));
    }

    /** The agent runs sriov-manage, as it must for a change of the MIG mode, only when the manager is done with it. */
    private boolean isManagerWorking() {
        var now = observed().now();
        boolean agentTookOver = observed().writes().tried().keySet().stream()
                .anyMatch(write -> write instanceof HostWrite.RunTool tool
                        && tool.program().equals(Nvidia.SRIOV_MANAGE));
        return observed().host().hasDriverUp()
                && !agentTookOver
                && Operand.driverIn(plan.goal().operands())
                        .flatMap(transition::podOf)
                        .map(pod -> Objects.requireNonNullElse(pod.readySince(), now))
                        .filter(since -> (plan.intent() == Intent.REAPPLY || transition.covers(since))
                                && now.isBefore(since.plus(MANAGER_TIMEOUT)))
                        .isPresent();
    }

    private boolean wereJustEnabled(Step next) {
        if (!(next instanceof Step.Partition step) || step.work() != Work.ENABLE_FUNCTIONS) {
            return false;
        }
        var result = resultOf(step).orElse(null);
        var limit = observed().now().minus(FUNCTIONS_TIMEOUT);
        return result != null && result.error() == null && result.at().isAfter(limit);
    }

    private Optional<Writes.Result> resultOf(Step.Partition step) {
        return step.nextWrite().flatMap(observed().writes()::resultOf);
    }

    private Optional<PartitionPlanner> cardOf(Step.Partition step) {
        return plan.partitions().stream()
                .filter(card -> card.gpu().address().equals(step.gpu()))
                .findFirst();
    }

    private Observation observed() {
        return transition.observed();
    }
}
