package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.plan.GrantRequirement;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.state.Intent;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether to open a journal. If the host no longer matches the applied target, as after a reboot, that target is reapplied first.
 * Otherwise the starter plans for the assigned revision, asks for a grant, and opens the journal once the node has been drained.
 *
 * @param drainedFor the grant for which the operator has drained the node, or null in every phase but {@link Phase#DRAINED}
 */
record TransitionStarter(Observation observed, @Nullable Grant drainedFor) {
    /** The reasons for which the operator holds back the assigned revision, but would grant a reapply. */
    private static final Set<Reason> REVISION_HELD_BACK =
            Set.of(Reason.ROLLOUT_HALTED, Reason.AWAITING_APPROVAL, Reason.IMAGE_PULL_FAILED, Reason.OPERAND_REJECTED);

    private static final int FLAPPING_ROUNDS = 5;
    private static final Duration FLAPPING_WINDOW = Duration.ofMinutes(10);

    Decision decide() {
        var blocker = hostBlocker();
        if (blocker.isPresent()) {
            return AgentReports.blocked(observed, List.of(blocker.get()));
        }
        var assignment = observed.spec().assignment();
        var applied = observed.checkpoint().applied();
        if (applied != null && !isFailedFirstSetup(applied)) {
            return reapplyFirst(applied);
        }
        return assignment == null
                ? AgentReports.inPlace(observed)
                : follow(observed.planner().toReach(assignment));
    }

    /** Returns what keeps any transition from starting. */
    Optional<StatusReason> hostBlocker() {
        return observed.blockers().unloadingModule().or(observed.blockers()::pauseWithoutJournal);
    }

    /** A first setup whose rollback failed leaves a target with no cards. A reapply of that target could fail, and block the retry. */
    private boolean isFailedFirstSetup(ResolvedTarget applied) {
        return applied.cards().isEmpty()
                && applied.revision().equals(observed.spec().revision())
                && !observed.host().gpus().isEmpty();
    }

    /** A reapply that takes a GPU from nobody starts at once. One that does needs a grant, like a new revision. */
    private Decision reapplyFirst(ResolvedTarget applied) {
        var planner = observed.planner();
        var reapply = planner.toReapply(applied);
        var cards = MissingCards.ofApplied(observed);
        if (reapply instanceof Plan.NeedsInspection || cards.needsInspection()) {
            return new Decision.Inspect();
        }
        if (reapply instanceof Plan.Change && hasLeftForGood(applied)) {
            return AgentReports.inPlace(observed);
        }
        var blockers = new ArrayList<>(blockersOf(reapply));
        boolean awaitsGrant = false;
        if (reapply instanceof Plan.Change change) {
            failedRollback().filter(failure -> !blockers.contains(failure)).ifPresent(blockers::add);
            var requirement = grantRequirement(Intent.REAPPLY, change);
            if (blockers.isEmpty() && !requirement.isNeeded()) {
                return opener().open(opener().draft(change, null, null));
            }
            awaitsGrant = blockers.isEmpty();
            blockers.addAll(requirement.causes());
        }
        var missing = cards.blocker();
        if (missing.isPresent()) {
            blockers.add(0, missing.get());
            return AgentReports.blocked(observed, blockers);
        }
        var inPlace = reapply instanceof Plan.InPlace found ? found.target() : null;
        var assignment = observed.spec().assignment();
        if (assignment != null) {
            // One drain serves both the reapply and the new revision, unless that revision cannot start.
            var forward = planner.toReach(assignment, inPlace);
            return follow(
                    awaitsGrant && (isHeldBack(forward, applied) || wouldNotRollBack(reapply)) ? reapply : forward);
        }
        boolean restorePending = observed.checkpoint().hasPendingRestore();
        if (awaitsGrant || (inPlace != null && blockers.isEmpty() && restorePending)) {
            return follow(reapply);
        }
        return blockers.isEmpty() ? AgentReports.inPlace(observed) : AgentReports.blocked(observed, blockers);
    }

    /** A host that is restored and released is no longer gpunode's to change, and keeps no state file for a journal. */
    private boolean hasLeftForGood(ResolvedTarget applied) {
        return applied.assignment().restores()
                && observed.spec().assignment() == null
                && !observed.checkpoint().hasPendingRestore();
    }

    /**
     * Works toward the applied target in place of the assigned one. Returns empty if there is no such work.
     *
     * @param why reported after the blockers of the reapply, if it has any
     */
    Optional<Decision> reapplyInstead(StatusReason why) {
        var applied = observed.checkpoint().applied();
        if (applied == null || !(observed.planner().toReapply(applied) instanceof Plan.Change change)) {
            return Optional.empty();
        }
        var obstacle = blockersOf(change).stream().findFirst().or(this::failedRollback);
        return Optional.of(obstacle.map(blocker -> AgentReports.blocked(observed, List.of(blocker, why)))
                .orElseGet(() -> start(change)));
    }

    /**
     * Whether the assigned revision cannot start. Once the agent has asked for a reapply instead, it keeps that request, because the
     * operator's deferral went away with the earlier request.
     */
    private boolean isHeldBack(Plan forward, ResolvedTarget applied) {
        var assigned = observed.spec().revision();
        var published = observed.published();
        var deferral = observed.spec().deferral();
        boolean deferred =
                deferral != null && REVISION_HELD_BACK.contains(deferral.cause().reason());
        boolean reapplyRequested = published != null
                && published.request() != null
                && published.request().purpose() == null
                && published.request().revision().equals(applied.revision())
                && Objects.equals(published.revision(), assigned);
        return !applied.revision().equals(assigned)
                && (deferred || reapplyRequested || !blockersOf(forward).isEmpty());
    }

    /**
     * Pods with claims have stopped the rollback of a switch to DRA. A retry would leave them running, and they would stop its
     * rollback too. So they are drained for a reapply first, unless they would only come back.
     */
    private boolean wouldNotRollBack(Plan reapply) {
        boolean retries = observed.checkpoint().failures().stream()
                .anyMatch(failure -> failure.halfChanged()
                        && failure.revision().equals(observed.spec().revision()));
        if (!retries
                || !(reapply instanceof Plan.Change change)
                || !change.transition().scope().removesDraDriver()) {
            return false;
        }
        var pods = change.transition().scope().podsAtRisk();
        return !pods.isEmpty() && pods.stream().noneMatch(pod -> pod.eviction().toleratesTaint());
    }

    private Decision follow(Plan plan) {
        if (plan instanceof Plan.NeedsInspection) {
            return new Decision.Inspect();
        }
        var blockers = blockersOf(plan);
        if (blockers.isEmpty() && plan instanceof Plan.Change change) {
            return start(change);
        }
        if (blockers.isEmpty() && plan instanceof Plan.InPlace inPlace) {
            var reached = observed.checkpoint().reached(inPlace.target(), observed.host());
            return reached.equals(observed.checkpoint()) ? AgentReports.inPlace(observed) : new Decision.Save(reached);
        }
        return AgentReports.blocked(observed, blockers);
    }

    /** Opens the journal if the change needs no grant or has one. Otherwise it asks for a grant. */
    private Decision start(Plan.Change change) {
        if (needsGrant(change)) {
            return opener().withGrant(change, null);
        }
        var journal = opener().draft(change, null, null);
        return opener().tooLarge(journal).orElseGet(() -> opener().open(journal));
    }

    private JournalOpener opener() {
        return new JournalOpener(observed, drainedFor);
    }

    /** Only the first setup of a node that nothing uses needs no grant. */
    boolean needsGrant(Plan.Change change) {
        return grantRequirement(Intent.APPLY, change).isNeeded();
    }

    private GrantRequirement grantRequirement(Intent intent, Plan.Change change) {
        var checkpoint = observed.checkpoint();
        var node = observed.node();
        boolean isNew = checkpoint.applied() == null && checkpoint.history().isEmpty();
        boolean nodeIsUnused = isNew
                && observed.spec().grant() == null
                && !node.isHeld()
                && node.gpuResources().isEmpty();
        return GrantRequirement.of(intent, change.transition(), observed.where(), nodeIsUnused);
    }

    static DisruptionRequest requestFor(Plan.Change change) {
        return change.transition().scope().request(change.target().revision());
    }

    /** Returns the planner's own blockers, or what else keeps the plan from being followed now. */
    List<StatusReason> blockersOf(Plan plan) {
        if (plan instanceof Plan.Change change) {
            var failure = observed.checkpoint().failureOf(change.target().revision());
            var found = failure.filter(known -> known.blocksChange(observed.now()))
                    .map(this::blocker)
                    .or(() -> detectFlapping(change))
                    .or(() -> observed.blockers().foreignPause())
                    .or(() -> observed.blockers().remainingPods(pod -> pod.pausable() && pod.terminating()));
            return found.stream().toList();
        }
        return plan instanceof Plan.InPlace inPlace
                ? failedAt(inPlace.target()).stream().toList()
                : plan.blockers();
    }

    /** A failed rollback can leave the host at the revision that failed. That counts as a success only if the GPUs are advertised. */
    private Optional<StatusReason> failedAt(ResolvedTarget target) {
        var applied = observed.checkpoint().applied();
        var failure = observed.checkpoint().failureOf(target.revision());
        boolean failed =
                failure.isPresent() && applied != null && !applied.revision().equals(target.revision());
        return failed && observed.unavailableReason(target).isPresent() ? failure.map(this::blocker) : Optional.empty();
    }

    private Optional<StatusReason> failedRollback() {
        var blocking = observed.checkpoint().failures().stream().filter(it -> it.blocksReapply(observed.now()));
        return blocking.findFirst().map(this::blocker);
    }

    private StatusReason blocker(Failure failure) {
        return failure.blocker(observed.node().name(), observed.now());
    }

    /** Stops reapplying a revision for a while if something keeps undoing it. */
    private Optional<StatusReason> detectFlapping(Plan.Change change) {
        var recent = observed.checkpoint().recentInBoot(FLAPPING_ROUNDS, observed.bootId());
        long rounds = recent.filter(past -> past.outcome() == PastTransition.Outcome.SUCCEEDED && !past.keptTarget())
                .filter(past -> past.revision().equals(change.target().revision()))
                .filter(past -> past.endedAt().plus(FLAPPING_WINDOW).isAfter(observed.now()))
                .count();
        if (rounds < FLAPPING_ROUNDS) {
            return Optional.empty();
        }
        boolean driverExits = change.transition().goal().ownsDriver()
                && observed.host().container().started() != null;
        var cause = driverExits
                ? "The driver container on " + observed.where() + " keeps exiting. Read the previous log of its pod."
                : "Something on " + observed.where()
                        + " keeps undoing gpunode's bindings or labels. Stop the other manager, udev rule or script.";
        var message = "%s gpunode tries again within %d minutes.".formatted(cause, FLAPPING_WINDOW.toMinutes());
        return Optional.of(
                StatusReason.of(driverExits ? Reason.OPERAND_NOT_READY : Reason.CONFLICTING_MANAGER, message));
    }
}
