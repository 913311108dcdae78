package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.plan.DisruptionScope;
import dev.gpunode.core.plan.GpuClients;
import dev.gpunode.core.plan.PartitionPlanner;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** With no journal open: puts the applied target back if it has slipped, and otherwise works toward the assigned one. */
record TransitionStarter(Observation observed) {
    private static final Set<Reason> HELD_BACK =
            Set.of(Reason.ROLLOUT_HALTED, Reason.AWAITING_APPROVAL, Reason.IMAGE_PULL_FAILED, Reason.OPERAND_REJECTED);
    private static final int FIGHT_ROUNDS = 5;
    private static final Duration FIGHT_WINDOW = Duration.ofMinutes(10);

    Decision decide() {
        var stuck = Blockers.stuckModule(observed).or(() -> Blockers.ownerlessPause(observed));
        if (stuck.isPresent()) {
            return AgentReports.blocked(observed, List.of(stuck.get()));
        }
        var checkpoint = observed.checkpoint();
        var planner = new Planner(
                observed.where(),
                observed.host(),
                observed.usage(),
                checkpoint.past(observed.host()),
                observed.cluster());
        var assignment = observed.spec().assignment();
        var applied = checkpoint.applied();
        if (applied == null || isFirstTryOf(applied, assignment)) {
            return assignment == null ? AgentReports.inPlace(observed) : toward(planner.toReach(assignment));
        }
        var plan = planner.toReapply(applied);
        var cards = new MissingCards(observed, applied.cards());
        if (plan instanceof Plan.NeedsInspection || cards.needsInspection()) {
            return new Decision.Inspect();
        }
        var blockers = new ArrayList<>(blockersOf(plan));
        Plan.Change afterADrain = null;
        if (plan instanceof Plan.Change change) {
            checkpoint.failures().stream()
                    .filter(failure -> failure.blocksReapply(observed.now()))
                    .findFirst()
                    .map(this::failed)
                    .filter(finding -> !blockers.contains(finding))
                    .ifPresent(blockers::add);
            var inTheWay = Blockers.users(
                            observed,
                            change.route(),
                            GpuClients.of(change.route()).withoutOperands())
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
            return AgentReports.blocked(observed, blockers);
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
            return AgentReports.blocked(observed, blockers);
        }
        return inPlace != null && checkpoint.owesARestore() ? toward(plan) : AgentReports.inPlace(observed);
    }

    /**
     * Whether the assigned revision cannot start, so that a grant is asked for the put-back instead. Otherwise one drain serves
     * both. That request stands once it is made, as the operator's reason for holding the revision back goes with the old one.
     */
    private boolean isHeldBack(Plan forward, ResolvedTarget applied) {
        var published = observed.published();
        var deferral = observed.spec().deferral();
        return !applied.revision().equals(observed.spec().revision())
                && (!blockersOf(forward).isEmpty()
                        || (deferral != null
                                && HELD_BACK.contains(deferral.cause().reason()))
                        || (published != null
                                && published.request() != null
                                && published.request().revision().equals(applied.revision())
                                && Objects.equals(
                                        published.revision(), observed.spec().revision())));
    }

    /** A first transition whose rollback failed pins no card. Starting what it stopped could fail, and bar the retry that mends it. */
    private boolean isFirstTryOf(ResolvedTarget applied, @Nullable Assignment assignment) {
        return assignment != null
                && applied.cards().isEmpty()
                && applied.revision().equals(assignment.revision())
                && !observed.host().gpus().isEmpty();
    }

    private Decision toward(Plan plan) {
        if (plan instanceof Plan.NeedsInspection) {
            return new Decision.Inspect();
        }
        var blockers = blockersOf(plan);
        if (plan instanceof Plan.InPlace inPlace && blockers.isEmpty()) {
            var reached = observed.checkpoint().reached(inPlace.target(), observed.host());
            return reached.equals(observed.checkpoint()) ? AgentReports.inPlace(observed) : new Decision.Save(reached);
        }
        if (!(plan instanceof Plan.Change change) || !blockers.isEmpty()) {
            return AgentReports.blocked(observed, blockers);
        }
        var draft = journalOf(change, null);
        var noRoom = JournalSizeCheck.lacking(observed, draft);
        if (noRoom.isPresent()) {
            return AgentReports.blocked(observed, List.of(noRoom.get()));
        }
        if (isFirstSetUp(change)) {
            return open(change, null);
        }
        var request =
                new DisruptionScope(change.route()).request(change.target().revision());
        var grant = observed.spec().grant();
        return grant != null && permits(grant, request)
                ? open(change, grant.id())
                : AgentReports.requesting(observed, request, change.route().steps(), draft);
    }

    /** The pause is conditional on this Node version, so it cannot land after the operator has taken the taint away. */
    private boolean permits(Grant grant, DisruptionRequest request) {
        return grant.cleared()
                && grant.covers(request)
                && observed.node().taintedBy().equals(Optional.of(grant.id()))
                && observed.checkpoint().history().stream()
                        .noneMatch(past -> grant.id().equals(past.grant()));
    }

    /** Not even a put-back stops a running driver by itself, or a DRA plugin that pods depend on. */
    private Optional<StatusReason> needsGrant(Plan.Change change) {
        if (observed.cluster().hasClaims()) {
            var plugin = GpuClients.of(change.route()).inDraPlugin().finding(observed.where());
            if (plugin.isPresent()) {
                return plugin;
            }
        }
        return change.route().driver().isTakenAway()
                        && observed.host().container().running() == DriverContainer.Running.OURS
                ? Optional.of(StatusReason.of(
                        Reason.OPERAND_NOT_READY,
                        "The driver on " + observed.where()
                                + " is not the one that was applied, and replacing it needs a grant."))
                : Optional.empty();
    }

    boolean isFirstSetUp(Plan.Change change) {
        return observed.checkpoint().isUnused()
                && observed.spec().grant() == null
                && !observed.node().isHeld()
                && observed.node().gpuResources().isEmpty()
                && change.running().isEmpty()
                && GpuClients.of(change.route()).processes().isEmpty()
                && observed.pods().stream().allMatch(pod -> pod.use() == PodView.Use.NONE);
    }

    List<StatusReason> blockersOf(Plan plan) {
        if (plan instanceof Plan.Change change) {
            var revision = change.target().revision();
            return observed
                    .checkpoint()
                    .failureOf(revision)
                    .filter(failure -> failure.blocksChange(observed.now()))
                    .map(this::failed)
                    .or(() -> detectFlapping(revision, change))
                    .or(() -> Blockers.foreignPause(observed))
                    .or(() -> Blockers.slowPods(observed, pod -> pod.pausable() && pod.terminating()))
                    .stream()
                    .toList();
        }
        if (plan instanceof Plan.InPlace inPlace) {
            return strandedAt(inPlace.target()).map(this::failed).stream().toList();
        }
        return plan instanceof Plan.Blocked blocked ? blocked.blockers() : List.of();
    }

    /** A rollback that fails can leave the host matching the revision that failed. That is no arrival, unless the GPUs are offered. */
    private Optional<Failure> strandedAt(ResolvedTarget target) {
        var applied = observed.checkpoint().applied();
        return observed.checkpoint()
                .failureOf(target.revision())
                .filter(failure -> applied != null && !applied.revision().equals(target.revision()))
                .filter(failure -> observed.service(target)
                        .unavailableReason(observed.node().gpuResources())
                        .isPresent());
    }

    private Decision open(Plan.Change change, @Nullable String grant) {
        var journal = journalOf(change, grant);
        // Saved first: a host that cannot keep a mirror must not be paused.
        var checkpoint = observed.checkpoint().having(journal.before());
        if (!observed.stored().readable().equals(Optional.of(checkpoint))) {
            return new Decision.Save(checkpoint);
        }
        return new Decision.Patch(
                LabelPause.pause(journal),
                "open a journal and pause " + Messages.count(journal.labels().size(), "label"));
    }

    private Journal journalOf(Plan.Change change, @Nullable String grant) {
        var usage = Objects.requireNonNull(observed.usage(), "a change is planned only after an inspection");
        var before = change.target().cards().stream()
                .flatMap(card -> card.functions().stream())
                .flatMap(binding -> observed.host().find(binding).stream()
                        .map(function -> usage.bindingOf(function)
                                .with(
                                        binding.division() == null
                                                ? null
                                                : new PartitionPlanner(
                                                                function, binding.division(), observed.host(), usage)
                                                        .present())))
                .distinct()
                .toList();
        var deadline = change.target().assignment().transitionTimeout().after(observed.now());
        var checkpoint = observed.checkpoint();
        return new Journal(
                observed.freshId(),
                grant,
                Housekeeping.toPause(observed, checkpoint.applied(), change.target()),
                checkpoint.applied(),
                change.target(),
                before,
                change.running(),
                observed.now(),
                false,
                Progress.start(null, observed.host().bootId(), deadline));
    }

    private StatusReason failed(Failure failure) {
        return failure.finding(observed.node().name(), observed.now());
    }

    private Optional<StatusReason> detectFlapping(String revision, Plan.Change change) {
        var history = observed.checkpoint().history();
        long rounds = history.stream()
                .skip(Math.max(0, history.size() - FIGHT_ROUNDS))
                .filter(past -> past.outcome() == PastTransition.Outcome.SUCCEEDED
                        && past.revision().equals(revision))
                .filter(past -> past.bootId().equals(observed.host().bootId()))
                .filter(past -> past.endedAt().plus(FIGHT_WINDOW).isAfter(observed.now()))
                .count();
        var later = " gpunode tries again within " + FIGHT_WINDOW.toMinutes() + " minutes.";
        var finding = change.route().goal().ownsDriver()
                        && observed.host().container().started() != null
                ? StatusReason.of(
                        Reason.OPERAND_NOT_READY,
                        "The driver container on " + observed.where() + " keeps exiting. Read its pod's previous log;"
                                + later)
                : StatusReason.of(
                        Reason.CONFLICTING_MANAGER,
                        "Something on " + observed.where()
                                + " keeps undoing gpunode's bindings or labels. Stop the other manager, udev rule or script;"
                                + later);
        return rounds < FIGHT_ROUNDS ? Optional.empty() : Optional.of(finding);
    }
}
