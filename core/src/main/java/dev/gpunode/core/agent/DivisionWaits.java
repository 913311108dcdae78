package dev.gpunode.core.agent;

import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.Dividing;
import dev.gpunode.core.plan.Goal;
import dev.gpunode.core.plan.HostWrite;
import dev.gpunode.core.plan.Offers;
import dev.gpunode.core.plan.Route;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Step.Divide.Work;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** What an open transition makes of a GPU that is not yet, or will never be, ready for its next part. */
record DivisionWaits(Facts facts, Journal journal, Route route) {
    static final String REFUSED = "does not fit the hardware: ";

    /** The vGPU manager waits, and tries several times. Only then does the agent turn the functions on itself. */
    private static final Duration FOR_THE_MANAGER = Duration.ofMinutes(2);

    private static final Duration TO_APPEAR = Duration.ofSeconds(90);

    /** What a card could tell only once its driver ran, or MIG was on. */
    Optional<String> refusal(Step next) {
        if (!(next instanceof Step.Divide divide) || journal.progress().rollingBack()) {
            return Optional.empty();
        }
        var full = cardOf(divide)
                .filter(card -> divide.work() == Work.CREATE_VGPU && divide.write() == null && !card.isMigBacked())
                .filter(card -> card.vgpus().listsAllTypes()
                        && !card.vgpus().instances().isEmpty())
                .map(card -> "GPU " + divide.gpu() + " " + new Offers(card).noRoom());
        return route.divisions().stream()
                .flatMap(card -> new Offers(card).refusal().stream())
                .findFirst()
                .or(() -> full)
                .map(why -> REFUSED + why);
    }

    /** Virtual functions list their types only after nvidia-vgpud has run, which a manager does just for those that it turned on. */
    Optional<HostWrite> nudge(Step next) {
        if (!(next instanceof Step.Divide divide)
                || divide.work() != Work.CREATE_VGPU
                || !route.goal().ownsDriver()
                || isManagerAtWork()) {
            return Optional.empty();
        }
        return cardOf(divide)
                .filter(card -> card.vgpus().functions() > 0
                        && card.vgpus().room().isEmpty()
                        && card.vgpus().instances().isEmpty())
                .flatMap(card -> facts.host().toolsFor(card.gpu()))
                .<HostWrite>map(root -> new HostWrite.RunTool(
                        "load the vGPU types of " + divide.gpu(), root, divide.gpu(), Nvidia.VGPU_LOADER, List.of()))
                .filter(write -> !facts.writes().tried().containsKey(write));
    }

    /** A wait that ends with the transition's deadline. */
    Optional<Finding> waiting(Step next) {
        var lacking = route.divisions().stream().filter(card -> card.lacksFunctions() || card.gpu().isOn(Nvidia.PF_STUB)).toList();
        if (!lacking.isEmpty() && next.isOnHost() && (isManagerAtWork() || wereAskedFor(next))) {
            var counts = lacking.stream().map(card -> card.gpu().address() + " has " + card.vgpus().functions() + " of "
                            + card.vgpus().neededFunctions()).toList();
            return Optional.of(new Finding(
                    Reason.TRANSITIONING,
                    "Waiting for virtual functions on " + facts.where() + ": " + Phrases.some(counts)
                            + ". If none come, enable SR-IOV in the firmware, and read the vGPU manager's log."));
        }
        if (next instanceof Step.Divide divide && divide.write() == null) {
            var why = cardOf(divide)
                    .flatMap(card -> new Offers(card).problem())
                    .orElse("its driver does not offer that yet");
            return Optional.of(new Finding(
                    Reason.TRANSITIONING,
                    "Waiting to make " + divide.subject() + " of " + facts.where() + ": " + why
                            + ". If that lasts, read the driver's log."));
        }
        return Optional.empty();
    }

    /** A mode that a second reset could not apply needs a reboot. The node is drained, so it stays as it is for one. */
    Optional<Finding> reboot(Step next) {
        if (!(next instanceof Step.Divide divide)
                || divide.work() != Work.RESET
                || journal.progress().attempts() == 0
                || journal.progress().reboots() > 0) {
            return Optional.empty();
        }
        return Optional.ofNullable(divide.write())
                .map(facts.writes().tried()::get)
                .map(result -> new Finding(
                        Reason.REBOOT_REQUIRED,
                        "The MIG mode of GPU " + divide.gpu() + " on " + facts.where()
                                + " is pending, and a reset did not apply it"
                                + (result.error() == null ? "" : " (" + result.error() + ")")
                                + ". Reboot the node, and the change goes on by itself."));
    }

    private boolean isManagerAtWork() {
        var opened = journal.openedAt().truncatedTo(ChronoUnit.SECONDS);
        // The agent runs sriov-manage only once the manager is done with it, as it must for a change of the MIG mode.
        boolean tookOver = facts.writes().tried().keySet().stream().anyMatch(write -> write instanceof HostWrite.RunTool tool
                        && tool.program().equals(Nvidia.SRIOV_MANAGE));
        return facts.host().hasDriverUp()
                && !tookOver
                && Operand.driverIn(route.goal().operands())
                        .flatMap(facts.cluster()::podOf)
                        .map(PodFacts::operand)
                        .map(pod -> Objects.requireNonNullElse(pod.readySince(), facts.now()))
                        .filter(since -> route.goal().purpose() == Goal.Purpose.PUT_BACK || !since.isBefore(opened))
                        .filter(since -> facts.now().isBefore(since.plus(FOR_THE_MANAGER)))
                        .isPresent();
    }

    private boolean wereAskedFor(Step next) {
        return next instanceof Step.Divide divide
                && divide.work() == Work.ENABLE_FUNCTIONS
                && Optional.ofNullable(divide.write())
                        .map(facts.writes().tried()::get)
                        .filter(result -> result.error() == null
                                && facts.now().isBefore(result.at().plus(TO_APPEAR)))
                        .isPresent();
    }

    private Optional<Dividing> cardOf(Step.Divide step) {
        return route.divisions().stream().filter(card -> card.gpu().address().equals(step.gpu())).findFirst();
    }
}
