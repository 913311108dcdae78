package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Moves the result of a reset from its receipt on the host into the journal. The reset is not planned again after that. */
record ResetResult(OpenTransition transition) {

    private static final HostWrite REMOVE_RECEIPT = new HostWrite.Remove(HealthReading.ResetReceipt.PATH);

    /** A restored host keeps no receipt of an earlier reset. This is tried once, because the next boot removes it too. */
    Optional<Decision> removeForRestore() {
        var journal = transition.journal();
        var observed = transition.observed();
        boolean due = journal.acting()
                && journal.maintenance() == null
                && journal.to().assignment().restores()
                && observed.health().receipt() != null
                && observed.writes().resultOf(REMOVE_RECEIPT).isEmpty();
        return due ? Optional.of(new Decision.Write(REMOVE_RECEIPT)) : Optional.empty();
    }

    Optional<Decision> record() {
        var journal = transition.journal();
        var maintenance = journal.maintenance();
        var receipt = transition.observed().health().receipt();
        if (maintenance == null
                || maintenance.pendingResets().isEmpty()
                || journal.progress().rollingBack()
                || receipt == null
                || !receipt.id().equals(journal.id())) {
            return Optional.empty();
        }
        var gpus = maintenance.resets();
        return resumePersistence(gpus).or(() -> Optional.of(outcome(Messages.some(gpus), receipt.error())));
    }

    private Decision outcome(String gpus, @Nullable String error) {
        if (error == null) {
            return OpenTransition.update(transition.journal().withMaintenanceDone(), "record the reset of " + gpus);
        }
        var message = Cause.endSentence("The reset of GPU " + gpus + " failed: " + error);
        return transition.fail(Cause.of(FailureKind.STEP_FAILED, message));
    }

    /**
     * Turns persistence mode on again in a driver container. Each GPU is tried once, because it also works without that
     * mode. The daemon of a host driver is restarted by a step instead.
     */
    private Optional<Decision> resumePersistence(List<PciAddress> gpus) {
        var observed = transition.observed();
        if (!observed.host().hasDriverUp()) {
            return Optional.empty();
        }
        return gpus.stream()
                .map(gpu -> new HostWrite.SetPersistence(gpu, true))
                .filter(write -> observed.writes().resultOf(write).isEmpty())
                .findFirst()
                .map(Decision.Write::new);
    }
}
