package dev.gpunode.core.agent;

import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.plan.Dividing;
import dev.gpunode.core.plan.Holders;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.Scope;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Request;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** With no journal open: puts the applied target back if it has slipped, and otherwise works toward the assigned one. */
record NextTransition(Facts facts) {
    private static final Set<Reason> HELD_BACK =
            Set.of(Reason.ROLLOUT_HALTED, Reason.AWAITING_APPROVAL, Reason.IMAGE_PULL_FAILED, Reason.OPERAND_REJECTED);
    private static final int FIGHT_ROUNDS = 5;
    private static final Duration FIGHT_WINDOW = Duration.ofMinutes(10);

    Decision decide() {
        var stuck = Obstacles.stuckModule(facts).or(() -> Obstacles.ownerlessPause(facts));
        if (stuck.isPresent()) {
            return Reports.blocked(facts, List.of(stuck.get()));
        }
        var mirror = facts.mirror();
        var planner =
                new Planner(facts.where(), facts.host(), facts.seen(), mirror.past(facts.host()), facts.cluster());
        var assignment = facts.spec().assignment();
        var applied = mirror.applied();
        if (applied == null || isFirstTryOf(applied, assignment)) {
            return assignment == null ? Reports.inPlace(facts) : toward(planner.toReach(assignment));
        }
        var plan = planner.toPutBack(applied);
        var cards = new MissingCards(facts, applied.cards());
        if (plan instanceof Plan.NeedsInspection || cards.needsInspection()) {
            return new Decision.Inspect();
        }
        var blockers = new ArrayList<>(blockersOf(plan));
        Plan.Change afterADrain = null;
        if (plan instanceof Plan.Change change) {
            mirror.failures().stream().filter(failure -> failure.barsAPutBack(facts.now())).findFirst()
                    .map(this::failed)
                    .filter(finding -> !blockers.contains(finding))
                    .ifPresent(blockers::add);
            var inTheWay = Obstacles.users(
                            facts, change.route(), Holders.of(change.route()).withoutOperands())
                    .or(() -> needsGrant(change));
            if (blockers.isEmpty() && inTheWay.isEmpty()) {
                return open(change, null);
            }
            afterADrain = blockers.isEmpty() ? change : null;
            inTheWay.ifPresent(blockers::add);
        }
        var missing = cards.finding();
        if (missing.isPresent()) {
            blockers.add(0, missing.get());
            return Reports.blocked(facts, blockers);
        }
        var inPlace = plan instanceof Plan.InPlace found ? found.target() : null;
        if (assignment != null) {
            var forward = planner.toReach(assignment, inPlace);
            return toward(afterADrain != null && isHeldBack(forward, applied) ? afterADrain : forward);
        }
        if (afterADrain != null) {
            return toward(afterADrain);
        }
        if (!blockers.isEmpty()) {
            return Reports.blocked(facts, blockers);
        }
        return inPlace != null && mirror.owesARestore() ? toward(plan) : Reports.inPlace(facts);
    }

    /**
     * Whether the assigned revision cannot start, so that a grant is asked for the put-back instead. Otherwise one drain serves
     * both. That request stands once it is made, as the operator's reason for holding the revision back goes with the old one.
     */
    private boolean isHeldBack(Plan forward, AppliedTarget applied) {
        var published = facts.published();
        var deferral = facts.spec().deferral();
        return !applied.revision().equals(facts.spec().revision())
                && (!blockersOf(forward).isEmpty()
                        || (deferral != null
                                && HELD_BACK.contains(deferral.cause().reason()))
                        || (published != null
                                && published.request() != null
                                && published.request().revision().equals(applied.revision())
                                && Objects.equals(
                                        published.revision(), facts.spec().revision())));
    }

    /** A first transition whose rollback failed pins no card. Starting what it stopped could fail, and bar the retry that mends it. */
    private boolean isFirstTryOf(AppliedTarget applied, @Nullable Assignment assignment) {
        return assignment != null
                && applied.cards().isEmpty()
                && applied.revision().equals(assignment.revision())
                && !facts.host().gpus().isEmpty();
    }

    private Decision toward(Plan plan) {
        if (plan instanceof Plan.NeedsInspection) {
            return new Decision.Inspect();
        }
        var blockers = blockersOf(plan);
        if (plan instanceof Plan.InPlace inPlace && blockers.isEmpty()) {
            var reached = facts.mirror().reached(inPlace.target(), facts.host());
            return reached.equals(facts.mirror()) ? Reports.inPlace(facts) : new Decision.Save(reached);
        }
        if (!(plan instanceof Plan.Change change) || !blockers.isEmpty()) {
            return Reports.blocked(facts, blockers);
        }
        var draft = journalOf(change, null);
        var noRoom = JournalRoom.lacking(facts, draft);
        if (noRoom.isPresent()) {
            return Reports.blocked(facts, List.of(noRoom.get()));
        }
        if (isFirstSetUp(change)) {
            return open(change, null);
        }
        var request = new Scope(change.route()).request(change.target().revision());
        var grant = facts.spec().grant();
        return grant != null && permits(grant, request)
                ? open(change, grant.id())
                : Reports.requesting(facts, request, change.route().steps(), draft);
    }

    /** The pause is conditional on this Node version, so it cannot land after the operator has taken the taint away. */
    private boolean permits(Grant grant, Request request) {
        return grant.cleared()
                && grant.covers(request)
                && facts.node().taintedBy().equals(Optional.of(grant.id()))
                && facts.mirror().history().stream().noneMatch(past -> grant.id().equals(past.grant()));
    }

    /** Not even a put-back stops a running driver by itself, or a DRA plugin that pods depend on. */
    private Optional<Finding> needsGrant(Plan.Change change) {
        if (facts.cluster().hasClaims()) {
            var plugin = Holders.of(change.route()).inDraPlugin().finding(facts.where());
            if (plugin.isPresent()) {
                return plugin;
            }
        }
        return change.route().driver().isTakenAway()
                        && facts.host().container().running() == DriverContainer.Running.OURS
                ? Optional.of(new Finding(
                        Reason.OPERAND_NOT_READY,
                        "The driver on " + facts.where()
                                + " is not the one that was applied, and replacing it needs a grant."))
                : Optional.empty();
    }

    boolean isFirstSetUp(Plan.Change change) {
        return facts.mirror().isUnused()
                && facts.spec().grant() == null
                && !facts.node().isHeld()
                && facts.node().gpuResources().isEmpty()
                && change.running().isEmpty()
                && Holders.of(change.route()).processes().isEmpty()
                && facts.pods().stream().allMatch(pod -> pod.use() == PodFacts.Use.NONE);
    }

    List<Finding> blockersOf(Plan plan) {
        if (plan instanceof Plan.Change change) {
            var revision = change.target().revision();
            return facts
                    .mirror()
                    .failureOf(revision)
                    .filter(failure -> failure.barsTheChange(facts.now()))
                    .map(this::failed)
                    .or(() -> fight(revision, change))
                    .or(() -> Obstacles.foreignPause(facts))
                    .or(() -> Obstacles.slowPods(facts, pod -> pod.pausable() && pod.terminating()))
                    .stream()
                    .toList();
        }
        if (plan instanceof Plan.InPlace inPlace) {
            return strandedAt(inPlace.target()).map(this::failed).stream().toList();
        }
        return plan instanceof Plan.Blocked blocked ? blocked.blockers() : List.of();
    }

    /** A rollback that fails can leave the host matching the revision that failed. That is no arrival, unless the GPUs are offered. */
    private Optional<Failure> strandedAt(AppliedTarget target) {
        var applied = facts.mirror().applied();
        return facts.mirror()
                .failureOf(target.revision())
                .filter(failure -> applied != null && !applied.revision().equals(target.revision()))
                .filter(failure -> facts.service(target)
                        .outage(facts.node().gpuResources())
                        .isPresent());
    }

    private Decision open(Plan.Change change, @Nullable String grant) {
        var journal = journalOf(change, grant);
        // Saved first: a host that cannot keep a mirror must not be paused.
        var mirror = facts.mirror().having(journal.before());
        if (!facts.stored().readable().equals(Optional.of(mirror))) {
            return new Decision.Save(mirror);
        }
        return new Decision.Patch(
                LabelPause.pause(journal),
                "open a journal and pause " + Phrases.count(journal.labels().size(), "label"));
    }

    private Journal journalOf(Plan.Change change, @Nullable String grant) {
        var seen = Objects.requireNonNull(facts.seen(), "a change is planned only after an inspection");
        var before = change.target().cards().stream()
                .flatMap(card -> card.functions().stream())
                .flatMap(binding -> facts.host().find(binding).stream()
                        .map(function -> seen.bindingOf(function)
                                .with(
                                        binding.division() == null
                                                ? null
                                                : new Dividing(function, binding.division(), facts.host(), seen)
                                                        .present())))
                .distinct()
                .toList();
        var deadline = change.target().assignment().transitionTimeout().after(facts.now());
        var mirror = facts.mirror();
        return new Journal(
                facts.freshId(),
                grant,
                Housekeeping.toPause(facts, mirror.applied(), change.target()),
                mirror.applied(),
                change.target(),
                before,
                change.running(),
                facts.now(),
                false,
                Progress.start(null, facts.host().bootId(), deadline));
    }

    private Finding failed(Failure failure) {
        return failure.finding(facts.node().name(), facts.now());
    }

    private Optional<Finding> fight(String revision, Plan.Change change) {
        var history = facts.mirror().history();
        long rounds = history.stream()
                .skip(Math.max(0, history.size() - FIGHT_ROUNDS))
                .filter(past -> past.outcome() == PastTransition.Outcome.SUCCEEDED
                        && past.revision().equals(revision))
                .filter(past -> past.bootId().equals(facts.host().bootId()))
                .filter(past -> past.endedAt().plus(FIGHT_WINDOW).isAfter(facts.now()))
                .count();
        var later = " gpunode tries again within " + FIGHT_WINDOW.toMinutes() + " minutes.";
        var finding =
                change.route().goal().ownsDriver() && facts.host().container().started() != null
                        ? new Finding(
                                Reason.OPERAND_NOT_READY,
                                "The driver container on " + facts.where()
                                        + " keeps exiting. Read its pod's previous log;" + later)
                        : new Finding(
                                Reason.CONFLICTING_MANAGER,
                                "Something on " + facts.where()
                                        + " keeps undoing gpunode's bindings or labels. Stop the other manager, udev rule or script;"
                                        + later);
        return rounds < FIGHT_ROUNDS ? Optional.empty() : Optional.of(finding);
    }
}
