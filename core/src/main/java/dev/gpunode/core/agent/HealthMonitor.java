package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.health.FaultTracker;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Brings the stored health up to date before every other decision, and adds it to the agent's reports. Decisions and reports read
 * only what is stored, so a fault is on disk before anything acts on it.
 */
record HealthMonitor(Observation observed) {
    /** Findings that cause no action are saved at most this often, so a flood of them causes few writes. */
    private static final Duration NOTICE_INTERVAL = Duration.ofMinutes(1);

    /** Saves the health if that is due. Otherwise it returns the other decision, with the health added to it. */
    Decision updateBefore(Supplier<Decision> other) {
        if (observed.isLeaving() && !observed.node().hasJournal()) {
            return other.get().mapReport(report -> report.withHealth(null));
        }
        var stored = observed.storedHealth();
        var updated = tracker().update(stored).withDevicesInService(this::isInService);
        if (isSaveDue(updated, stored)) {
            var checkpoint = observed.checkpoint().plusLost(stillWithdrawn(stored, updated));
            return new Decision.Save(checkpoint.with(copy -> {
                copy.health = updated.withSavedAt(observed.now());
                // A reboot between two saves would end the fault before it has failed the soak.
                copy.soak = copy.soak == null ? null : copy.soak.next(observed, updated);
            }));
        }
        var decision = other.get();
        if (decision instanceof Decision.Save save
                && Objects.equals(
                        save.checkpoint().health(), observed.checkpoint().health())) {
            // This save may begin the next stage of a transition. The events so far belong to the current one.
            return new Decision.Save(save.checkpoint().with(copy -> copy.health = updated));
        }
        // A decision may repeat the last report. A fault must not appear in it without the soak that it has failed.
        var failed = observed.checkpoint().failedRevisions();
        return withFirstHealth(decision, updated)
                .mapReport(report -> report.withHealth(report(stored)).withFailed(failed));
    }

    /** A trial write can create the state file. Without the health, the next look would pass for the first once the report is lost. */
    private static Decision withFirstHealth(Decision decision, HealthState health) {
        if (!(decision instanceof Decision.Report report)) {
            return decision;
        }
        var trial = report.trial();
        if (trial == null || trial.checkpoint().health() != null) {
            return decision;
        }
        var checkpoint = trial.checkpoint().with(copy -> copy.health = health);
        return new Decision.Report(report.report(), report.busy(), new Decision.TrialWrites(checkpoint, trial.pause()));
    }

    /**
     * If a transition restarts the device plugin while a GPU has a fault, the agent reports that first, because the operator ends the
     * pause of an agent that is lost. A transition that has no grant has no taint either, so it also waits for the quarantine.
     * Returns empty if the journal may be opened.
     */
    Optional<Decision> quarantineBefore(Journal journal) {
        var health = observed.storedHealth();
        if (observed.isLeaving()
                || observed.node().isQuarantined()
                || !FaultTracker.wouldOfferFaultyGpu(journal, health.faults(), observed.host())) {
            return Optional.empty();
        }
        if (!health.pluginRestarted()) {
            return Optional.of(observed.save(copy -> copy.health = health.withPluginRestarted()));
        }
        if (journal.grant() != null) {
            return Optional.ofNullable(observed.published())
                    .filter(last -> last.health() == null || last.health().pluginRestarted() == null)
                    .map(last -> new Decision.Report(last, true, null));
        }
        var message =
                "The device plugin on %s must restart, and would then offer a faulty GPU again. The agent waits until the operator has quarantined the node. If this continues, check that the operator is running.";
        return Optional.of(AgentReports.blocked(
                observed, List.of(StatusReason.of(Reason.GPU_UNHEALTHY, message.formatted(observed.where())))));
    }

    private boolean isInService(PciAddress device) {
        return isBetweenTransitions()
                && observed.host().at(device).filter(PciFunction::responding).isPresent()
                && observed.unavailableReason(observed.checkpoint().applied()).isEmpty();
    }

    /** The device plugin offers a GPU again only when it restarts. This returns the GPUs whose faults have ended without such a restart. */
    private List<PciAddress> stillWithdrawn(HealthState before, HealthState after) {
        var applied = observed.checkpoint().applied();
        if (applied == null || !isBetweenTransitions() || !before.bootId().equals(after.bootId())) {
            return List.of();
        }
        var recovered = PciFunction.addresses(observed.host().gpusFor(Workload.CONTAINER, applied.cards())).stream()
                .filter(gpu ->
                        !before.faultsOf(gpu).isEmpty() && after.faultsOf(gpu).isEmpty())
                .toList();
        return recovered.isEmpty() || observed.unavailableReason(applied).isEmpty() ? List.of() : recovered;
    }

    private boolean isBetweenTransitions() {
        return !observed.node().hasJournal() && observed.checkpoint().journal() == null;
    }

    private FaultTracker tracker() {
        var checkpoint = observed.checkpoint();
        var journal = checkpoint.journal() != null
                ? checkpoint.journal()
                : observed.node().journal().readable().orElse(null);
        var ended = journal == null ? null : checkpoint.endOf(journal).orElse(null);
        return new FaultTracker(
                observed.host(),
                observed.health(),
                observed.spec().healthSettings(),
                journal,
                ended,
                observed.clearRequest(),
                observed.now());
    }

    private boolean isSaveDue(HealthState updated, HealthState stored) {
        if (updated.differsUrgentlyFrom(stored)) {
            return true;
        }
        boolean changed =
                observed.checkpoint().health() == null ? isWorthFirstSave(updated, stored) : !updated.equals(stored);
        return changed
                && Duration.between(stored.savedAt(), observed.now()).abs().compareTo(NOTICE_INTERVAL) >= 0;
    }

    /** A host on which nothing was ever found is not written to. */
    private boolean isWorthFirstSave(HealthState updated, HealthState stored) {
        boolean hasEvents = !observed.health().logged().isEmpty()
                || !observed.health().counted().isEmpty();
        return hasEvents
                || !updated.notices().equals(stored.notices())
                || updated.skippedRecords() > 0
                || updated.cleared() != null;
    }

    private HealthReport report(HealthState state) {
        var soak = observed.checkpoint().soak();
        return new HealthReport(
                state.faults(),
                state.notices(),
                state.repairs(),
                state.faults().isEmpty()
                        ? null
                        : observed.repairs().whyServiceIsNeeded().orElse(null),
                state.pluginRestarted() ? true : null,
                soak == null ? null : soak.report(),
                observed.health().logProblem(),
                state.skippedRecords() == 0 ? null : state.skippedRecords());
    }
}
