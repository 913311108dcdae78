package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.DesiredHostState;
import dev.gpunode.core.plan.HostWrite;
import dev.gpunode.core.plan.PartitionPlanner;
import dev.gpunode.core.plan.PartitionValidator;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Step.Partition.Work;
import dev.gpunode.core.plan.TransitionPlan;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** What an open transition makes of a GPU that is not yet, or will never be, ready for its next part. */
record PartitionWaits(Observation observed, Journal journal, TransitionPlan route) {
    static final String REFUSED = "does not fit the hardware: ";

    /** The vGPU manager waits, and tries several times. Only then does the agent turn the functions on itself. */
    private static final Duration FOR_THE_MANAGER = Duration.ofMinutes(2);

    private static final Duration TO_APPEAR = Duration.ofSeconds(90);

    /** What a card could tell only once its driver ran, or MIG was on. */
    Optional<String> refusal(Step next) {
        if (!(next instanceof Step.Partition partition) || journal.progress().rollingBack()) {
            return Optional.empty();
        }
        var full = cardOf(partition)
                .filter(card ->
                        partition.work() == Work.CREATE_VGPU && partition.write() == null && !card.isMigBacked())
                .filter(card -> card.vgpus().listsAllTypes()
                        && !card.vgpus().instances().isEmpty())
                .map(card -> "GPU " + partition.gpu() + " " + new PartitionValidator(card).noRoom());
        return route.partitions().stream()
                .flatMap(card -> new PartitionValidator(card).refusal().stream())
                .findFirst()
                .or(() -> full)
                .map(why -> REFUSED + why);
    }

    /** Virtual functions list their types only after nvidia-vgpud has run, which a manager does just for those that it turned on. */
    Optional<HostWrite> nudge(Step next) {
        if (!(next instanceof Step.Partition partition)
                || partition.work() != Work.CREATE_VGPU
                || !route.goal().ownsDriver()
                || isManagerAtWork()) {
            return Optional.empty();
        }
        return cardOf(partition)
                .filter(card -> card.vgpus().functions() > 0
                        && card.vgpus().room().isEmpty()
                        && card.vgpus().instances().isEmpty())
                .flatMap(card -> observed.host().toolsFor(card.gpu()))
                .<HostWrite>map(root -> new HostWrite.RunTool(
                        "load the vGPU types of " + partition.gpu(),
                        root,
                        partition.gpu(),
                        Nvidia.VGPU_LOADER,
                        List.of()))
                .filter(write -> !observed.writes().tried().containsKey(write));
    }

    /** A wait that ends with the transition's deadline. */
    Optional<StatusReason> waiting(Step next) {
        var lacking = route.partitions().stream()
                .filter(card -> card.lacksFunctions() || card.gpu().isOn(Nvidia.PF_STUB))
                .toList();
        if (!lacking.isEmpty() && next.isOnHost() && (isManagerAtWork() || wereAskedFor(next))) {
            var counts = lacking.stream()
                    .map(card -> card.gpu().address() + " has " + card.vgpus().functions() + " of "
                            + card.vgpus().neededFunctions())
                    .toList();
            return Optional.of(StatusReason.of(
                    Reason.TRANSITIONING,
                    "Waiting for virtual functions on " + observed.where() + ": " + Messages.some(counts)
                            + ". If none come, enable SR-IOV in the firmware, and read the vGPU manager's log."));
        }
        if (next instanceof Step.Partition partition && partition.write() == null) {
            var why = cardOf(partition)
                    .flatMap(card -> new PartitionValidator(card).problem())
                    .orElse("its driver does not offer that yet");
            return Optional.of(StatusReason.of(
                    Reason.TRANSITIONING,
                    "Waiting to make " + partition.subject() + " of " + observed.where() + ": " + why
                            + ". If that lasts, read the driver's log."));
        }
        return Optional.empty();
    }

    /** A mode that a second reset could not apply needs a reboot. The node is drained, so it stays as it is for one. */
    Optional<StatusReason> reboot(Step next) {
        if (!(next instanceof Step.Partition partition)
                || partition.work() != Work.RESET
                || journal.progress().attempts() == 0
                || journal.progress().reboots() > 0) {
            return Optional.empty();
        }
        return Optional.ofNullable(partition.write())
                .map(observed.writes().tried()::get)
                .map(result -> StatusReason.of(
                        Reason.REBOOT_REQUIRED,
                        "The MIG mode of GPU " + partition.gpu() + " on " + observed.where()
                                + " is pending, and a reset did not apply it"
                                + (result.error() == null ? "" : " (" + result.error() + ")")
                                + ". Reboot the node, and the change goes on by itself."));
    }

    private boolean isManagerAtWork() {
        var opened = journal.openedAt().truncatedTo(ChronoUnit.SECONDS);
        // The agent runs sriov-manage only once the manager is done with it, as it must for a change of the MIG mode.
        boolean tookOver = observed.writes().tried().keySet().stream()
                .anyMatch(write -> write instanceof HostWrite.RunTool tool
                        && tool.program().equals(Nvidia.SRIOV_MANAGE));
        return observed.host().hasDriverUp()
                && !tookOver
                && Operand.driverIn(route.goal().operands())
                        .flatMap(observed.cluster()::podOf)
                        .map(PodView::operand)
                        .map(pod -> Objects.requireNonNullElse(pod.readySince(), observed.now()))
                        .filter(since ->
                                route.goal().purpose() == DesiredHostState.Purpose.REAPPLY || !since.isBefore(opened))
                        .filter(since -> observed.now().isBefore(since.plus(FOR_THE_MANAGER)))
                        .isPresent();
    }

    private boolean wereAskedFor(Step next) {
        return next instanceof Step.Partition partition
                && partition.work() == Work.ENABLE_FUNCTIONS
                && Optional.ofNullable(partition.write())
                        .map(observed.writes().tried()::get)
                        .filter(result -> result.error() == null
                                && observed.now().isBefore(result.at().plus(TO_APPEAR)))
                        .isPresent();
    }

    private Optional<PartitionPlanner> cardOf(Step.Partition step) {
        return route.partitions().stream()
                .filter(card -> card.gpu().address().equals(step.gpu()))
                .findFirst();
    }
}
