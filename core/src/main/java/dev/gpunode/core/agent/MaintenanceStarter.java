package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.journal.Maintenance;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.plan.Plan;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether to ask for a reboot, a repair, or the rollback of a canary. Each is an ordinary granted transition. It comes after
 * all work that needs no grant, and before a new revision.
 *
 * @param usual what the agent would report otherwise
 */
record MaintenanceStarter(Observation observed, @Nullable Grant drainedFor, Decision.Report usual) {
    /** The blockers that a reboot removes. */
    private static final Set<Reason> CURED_BY_REBOOT = Set.of(Reason.REBOOT_REQUIRED, Reason.DRIVER_VERSION_MISMATCH);

    /** If a reboot has not removed such a blocker, another one will not either. */
    private static final Duration REBOOT_INTERVAL = Duration.ofHours(24);

    private static final String TRIES_AGAIN = " gpunode tries again later.";

    Decision decide() {
        if (observed.isLeaving() || !observed.unknownInSpec().isEmpty() || isDrainingForRevision()) {
            return usual;
        }
        return requestedReboot()
                .or(this::rollback)
                .or(this::repair)
                .or(this::rebootForChange)
                .or(this::failedRequest)
                .orElse(usual);
    }

    /** Pods may have been evicted for the revision already, so it keeps its turn. */
    private boolean isDrainingForRevision() {
        var grant = observed.spec().grant();
        var request = usual.report().request();
        return grant != null
                && request != null
                && grant.covers(request)
                && !grant.isUsedIn(observed.checkpoint().history());
    }

    private Optional<Decision> requestedReboot() {
        return rebootRequest()
                .filter(request -> observed.storedHealth().mayTryAgain(attemptsFor(request), observed.now()))
                .flatMap(request -> reboot(Maintenance.reboot(Purpose.REBOOT_ON_REQUEST, List.of(), request)));
    }

    private Optional<Decision> failedRequest() {
        var attempts = rebootRequest().map(this::attemptsFor).orElse(List.of());
        if (attempts.isEmpty() || observed.storedHealth().mayTryAgain(attempts, observed.now())) {
            return Optional.empty();
        }
        var name = observed.node().name();
        var cause = Objects.toString(attempts.get(attempts.size() - 1).cause(), "")
                + (attempts.size() < HealthState.MAX_TRIES ? TRIES_AGAIN : "");
        var message =
                "The requested reboot of %s has failed. %s Try again with 'kubectl gpunode reboot %s', or withdraw the request with: kubectl annotate node %s %s-"
                        .formatted(observed.where(), cause, name, name, WellKnownKeys.REBOOT);
        return blockedBy(List.of(StatusReason.of(Reason.REBOOT_REQUIRED, message)));
    }

    /** The Node shows a new boot ID only some time after a reboot, so the request must also name the boot of the host. */
    private Optional<String> rebootRequest() {
        return observed.node().rebootRequest().filter(value -> value.startsWith(observed.bootId()));
    }

    private List<RepairAttempt> attemptsFor(String request) {
        return observed.storedHealth().repairs().stream()
                .filter(attempt -> request.equals(attempt.request()))
                .toList();
    }

    /** A canary is rolled back only while its policy still asks for the revision that failed. */
    private Optional<Decision> rollback() {
        var checkpoint = observed.checkpoint();
        var soak = checkpoint.soak();
        if (soak == null
                || soak.failure() == null
                || !soak.revision().equals(observed.spec().revision())
                || isHostBusy()) {
            return Optional.empty();
        }
        var plan = planRollback(soak);
        if (plan instanceof Plan.InPlace inPlace) {
            return Optional.of(new Decision.Save(
                    Soak.rolledBack(checkpoint.reached(inPlace.target(), observed.host()), checkpoint.applied())));
        }
        if (!(plan instanceof Plan.Blocked)) {
            return start(plan, Maintenance.ROLLBACK);
        }
        var outlook = soak.previous() == null ? "." : " now." + TRIES_AGAIN;
        var message =
                "Revision %s failed on %s. %s The node cannot be rolled back%s Change the policy, or start the soak again with: %s"
                        .formatted(
                                soak.revision(),
                                observed.where(),
                                soak.failure().message(),
                                outlook,
                                WellKnownKeys.retryCommand(observed.node().name()));
        var blockers =
                Stream.concat(Stream.of(StatusReason.of(Reason.TRANSITION_FAILED, message)), plan.blockers().stream());
        return repair().or(() -> blockedBy(blockers.toList()));
    }

    /**
     * Blocks the rollback for a while after an attempt has failed. It also waits for a missing card, which the plan
     * would leave out of the target.
     */
    private Plan planRollback(Soak soak) {
        var previous = soak.previous();
        var limit = observed.now().minus(HealthState.RETRY_DELAY);
        if (previous == null
                || soak.rollbacksIn(observed.checkpoint().history())
                        .anyMatch(past -> past.endedAt().isAfter(limit))) {
            return new Plan.Blocked(List.of());
        }
        var missing = MissingCards.ofApplied(observed).blocker();
        return missing.isPresent()
                ? new Plan.Blocked(List.of(missing.get()))
                : observed.planner().toReach(previous.assignment());
    }

    private Optional<Decision> repair() {
        var repair = observed.storedHealth().faults().isEmpty()
                ? null
                : observed.repairs().next().orElse(null);
        var applied = observed.checkpoint().applied();
        if (repair == null || applied == null || !observed.repairs().isDue(repair, observed.now())) {
            return Optional.empty();
        }
        if (repair.purpose().reboots()) {
            return reboot(repair);
        }
        return isHostBusy() ? Optional.empty() : start(observed.planner().toReset(applied, repair.resets()), repair);
    }

    private Optional<Decision> rebootForChange() {
        boolean helps = CURED_BY_REBOOT.stream().anyMatch(usual.report()::hasBlocker);
        var write = observed.writes().inFlight();
        boolean writeMayReturn = write != null && !isOverdue(write);
        if (!helps || !observed.spec().healthSettings().reboots() || writeMayReturn) {
            return Optional.empty();
        }
        var health = observed.storedHealth();
        var earlier = health.repairs().stream()
                .filter(attempt -> attempt.purpose() == Purpose.REBOOT_FOR_CHANGE
                        && attempt.startedAt().plus(REBOOT_INTERVAL).isAfter(observed.now()))
                .toList();
        boolean didNotHelp = observed.checkpoint().history().stream()
                .anyMatch(past -> past.purpose() == Purpose.REBOOT_FOR_CHANGE
                        && past.outcome() == PastTransition.Outcome.FAILED
                        && past.bootId().equals(observed.bootId())
                        && !health.notCarriedOut().contains(past.id()));
        return didNotHelp || !health.mayTryAgain(earlier, observed.now())
                ? Optional.empty()
                : reboot(Maintenance.reboot(Purpose.REBOOT_FOR_CHANGE, List.of(), null));
    }

    /** A write that an earlier agent has just started is no reason for a reboot. */
    private boolean isOverdue(Writes.InFlight write) {
        var assignment = observed.spec().assignment();
        return assignment != null
                && observed.now().isAfter(assignment.transitionTimeout().after(write.since()));
    }

    private Optional<Decision> start(Plan plan, Maintenance maintenance) {
        if (plan instanceof Plan.NeedsInspection) {
            return Optional.of(new Decision.Inspect());
        }
        if (plan instanceof Plan.Change change) {
            return foreignPause()
                    .map(pause -> blockedBy(List.of(pause)))
                    .orElseGet(() -> Optional.of(opener().withGrant(change, maintenance)));
        }
        return plan.blockers().isEmpty() ? Optional.empty() : blockedBy(plan.blockers());
    }

    /** A host that has never reached a target is rebooted with a target that has no GPUs. */
    private Optional<Decision> reboot(Maintenance maintenance) {
        var target = Optional.ofNullable(observed.checkpoint().applied())
                .or(() -> Optional.ofNullable(observed.spec().assignment())
                        .map(it -> ResolvedTarget.draft(VariableValues.hashed(it), List.of(), null)));
        var pause = foreignPause();
        if (pause.isPresent()) {
            return blockedBy(List.of(pause.get()));
        }
        return target.map(to -> opener().withGrant(
                        RebootStep.request(observed, to, maintenance.purpose()),
                        List.of("Reboot " + observed.node().name()),
                        grant -> opener().draftReboot(to, grant, maintenance)));
    }

    private Optional<StatusReason> foreignPause() {
        return observed.blockers().foreignPause().or(observed.blockers()::pauseWithoutJournal);
    }

    /** Maintenance that cannot start does not hold back a revision that can. */
    private Optional<Decision> blockedBy(List<StatusReason> blockers) {
        return usual.report().request() != null
                ? Optional.empty()
                : Optional.of(AgentReports.blocked(observed, blockers));
    }

    private boolean isHostBusy() {
        return observed.writes().inFlight() != null
                || !observed.host().unloadingModules().isEmpty();
    }

    private JournalOpener opener() {
        return new JournalOpener(observed, drainedFor);
    }
}
