package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.plan.step.HostWrite;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Moves the result of a reset from its receipt on the host into the journal. The reset is not planned again after that. */
record ResetResult(OpenTransition transition) {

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
