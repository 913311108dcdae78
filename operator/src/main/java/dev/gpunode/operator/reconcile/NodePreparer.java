package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.ImagePulls;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.operands.PullPods;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * Prepares nodes for their next revision. It stores nothing: a finished pull pod is the proof that the images are there, and keeps the
 * kubelet from collecting them.
 */
final class NodePreparer {
    /** A shorter pull is not worth a report. */
    private static final Duration ORDINARY_PULL = Duration.ofSeconds(3);

    /** How long a write is trusted while the cache does not show it. */
    private static final Duration TO_SEE = Duration.ofSeconds(10);

    private static final Duration AFTER_AN_END = Duration.ofMinutes(1);
    private static final Set<Reason> IN_LINE = Set.of(
            Reason.WAITING_FOR_BUDGET,
            Reason.OUTSIDE_WINDOW,
            Reason.DRAIN_BLOCKED,
            Reason.WAITING_FOR_VIRTUAL_MACHINES);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final OperandPods operands;
    private final PullPods pulls;
    private final AdmissionChecks admissions;
    private final OperandDaemonSets sets;
    private final Map<String, Attempt> creations = new ConcurrentHashMap<>();
    private final Map<String, Instant> deletions = new ConcurrentHashMap<>();

    private record Attempt(String node, List<String> images, Instant until, Optional<String> refusal) {}

    NodePreparer(ClusterCache cache, ClusterClient cluster, OperandPods operands, OperandDaemonSets sets) {
        this.cache = cache;
        this.cluster = cluster;
        this.operands = operands;
        this.sets = sets;
        pulls = new PullPods(operands);
        admissions = new AdmissionChecks(cluster, sets, pulls);
    }

    /** The budget is how many of the policy's nodes may change at once. */
    Round round(GpuNodePolicy policy, long budget, Instant now) {
        creations.values().removeIf(attempt -> !now.isBefore(attempt.until));
        return new Round(new ImagePulls(policy.getSpec().rollout().transitionTimeout(), now), budget, now);
    }

    /** Keeps the DaemonSets that the node runs, and no pull pod that it does not need. False if a DaemonSet was refused. */
    boolean keep(ManagedNode member, Instant now) {
        tidy(member, now);
        return member.presentOperands().stream()
                .map(operand -> admissions.ensure(member, operand, now))
                .flatMap(Optional::stream)
                .toList()
                .isEmpty();
    }

    /** Why an operand that the agent waits for does not start, where the kubelet or the API server has said so. */
    Optional<StatusReason> whyNotStarting(ManagedNode member, Instant now) {
        var report = member.report()
                .filter(found ->
                        found.blockers().stream().anyMatch(blocker -> blocker.reason() == Reason.OPERAND_NOT_READY));
        if (report.isEmpty()) {
            return Optional.empty();
        }
        var starting = cache.startingPods().on(member.name()).stream()
                .filter(pod -> !pod.pullsOnly())
                .toList();
        var journal = member.node().journal().readable();
        var target = journal.isEmpty()
                ? report.get().applied()
                : journal.get().progress().rollingBack()
                        ? journal.get().from()
                        : journal.get().to();
        var wanted = Operand.allOf(target).stream()
                .filter(operand ->
                        starting.stream().noneMatch(pod -> pod.name().startsWith(OperandPods.nameOf(operand))))
                .toList();
        return starting.stream().map(StartingPod::finding).flatMap(Optional::stream).toList().stream()
                .findFirst()
                .or(() -> starting.isEmpty()
                        ? admissions.obstacle(member, wanted, now)
                        : wanted.stream()
                                .map(operand -> admissions
                                        .ensure(member, operand, now)
                                        .or(() -> sets.whyNotMade(member, operand)))
                                .flatMap(Optional::stream)
                                .toList()
                                .stream()
                                .findFirst());
    }

    /** Deletes the node's pull pods that have done their work, or whose revision may not start. */
    private void tidy(ManagedNode member, Instant now) {
        var present = cache.startingPods().on(member.name()).stream()
                .filter(StartingPod::pullsOnly)
                .toList();
        if (present.isEmpty()) {
            return;
        }
        boolean open = member.selection()
                .policy()
                .filter(policy ->
                        RolloutGate.asPublished(policy).closedTo(member).isEmpty())
                .isPresent();
        var wanted = open ? pullsOf(member).stream().map(PullPods.Pull::name).toList() : List.of();
        present.stream().filter(pod -> !wanted.contains(pod.name())).forEach(pod -> delete(pod, now));
    }

    private List<PullPods.Pull> pullsOf(ManagedNode member) {
        var running = Operand.allOf(member.report().map(AgentReport::applied).orElse(null));
        return pulls.between(
                member.name(),
                running.stream()
                        .filter(operand -> AdmissionChecks.isAllowed(member, operand))
                        .toList(),
                member.nextOperands().stream()
                        .filter(operand -> AdmissionChecks.isAllowed(member, operand))
                        .toList());
    }

    private void delete(StartingPod pod, Instant now) {
        deletions.values().removeIf(until -> !now.isBefore(until));
        if (deletions.containsKey(pod.uid())) {
            return;
        }
        try {
            cluster.trials().delete(pod);
        } catch (KubernetesClientException e) {
            if (!ApiClients.isConflict(e) && !ApiClients.isGone(e)) {
                throw e;
            }
        }
        deletions.put(pod.uid(), now.plus(TO_SEE));
        creations.remove(pod.name());
    }

    /** One pass over a policy's line. */
    final class Round {
        private final ImagePulls pulling;
        private final long budget;
        private final Map<String, List<StartingPod>> behind = new HashMap<>();
        private final Instant now;
        private final Map<String, Optional<StatusReason>> obstacles = new HashMap<>();
        private final Map<String, Boolean> inUse = new HashMap<>();
        private final List<Instant> looks = new ArrayList<>();

        private Round(ImagePulls pulling, long budget, Instant now) {
            this.budget = budget;
            this.pulling = pulling;
            this.now = now;
        }

        /** Prepares the node as far as it can be now. Empty once it may have a grant. */
        private Optional<StatusReason> obstacle(ManagedNode member) {
            return obstacles.computeIfAbsent(member.name(), name -> prepare(member));
        }

        /** The same, but a pull that is under way is none: such a node keeps its place in line. */
        Optional<StatusReason> failure(ManagedNode member) {
            return obstacle(member).filter(found -> found.reason() != Reason.PREPARING);
        }

        /** Whether a node that was asked about so far is still pulling. */
        boolean isPulling() {
            return obstacles.values().stream()
                    .anyMatch(found -> found.filter(finding -> finding.reason() == Reason.PREPARING)
                            .isPresent());
        }

        /**
         * Takes its turn from each node that is not prepared yet, and leaves out the refusals that are not worth publishing. The next nodes in line prepare too, so that their turn finds them ready. */
        RolloutScheduler finish(RolloutScheduler turns) {
            var unprepared = turns.granted().stream()
                    .map(member -> obstacle(member).map(why -> new RolloutScheduler.Refusal(member, why)))
                    .flatMap(Optional::stream)
                    .toList();
            return new RolloutScheduler(
                    turns.granted().stream()
                            .filter(member -> obstacle(member).isEmpty())
                            .toList(),
                    lookAhead(Stream.concat(unprepared.stream(), turns.refused().stream())
                            .toList()));
        }

        private List<RolloutScheduler.Refusal> lookAhead(List<RolloutScheduler.Refusal> refused) {
            var published = new ArrayList<RolloutScheduler.Refusal>();
            long left = budget;
            for (var refusal : refused) {
                var member = refusal.member();
                var why = refusal.why();
                if (IN_LINE.contains(why.reason())
                        && (left > 0 || !pullPodsOn(member).isEmpty())) {
                    var failure = failure(member);
                    left -= failure.isEmpty() ? 1 : 0;
                    why = failure.orElse(why);
                }
                if (why.reason() != Reason.PREPARING || hasLasted(member)) {
                    published.add(why.equals(refusal.why()) ? refusal : new RolloutScheduler.Refusal(member, why));
                }
            }
            return published;
        }

        /** When something may have changed that no event tells of. */
        Optional<Instant> nextLook() {
            return looks.stream().filter(now::isBefore).min(Instant::compareTo);
        }

        private Optional<StatusReason> prepare(ManagedNode member) {
            var own =
                    member.report().flatMap(report -> report.blockers().stream().findFirst());
            if (own.isPresent()) {
                return own;
            }
            var refusal = admissions.obstacle(member, member.nextOperands(), now);
            if (refusal.isPresent()) {
                looks.add(now.plus(AdmissionChecks.ASK_AGAIN));
                return refusal;
            }
            var wanted = pullsOf(member);
            var unnamed = member.nextOperands().stream()
                    .filter(operand -> !wanted.isEmpty() && !sets.isAuthored(member, operand))
                    .findFirst();
            if (unnamed.isPresent()) {
                return Optional.of(TrustedSettings.unnamed(member, unnamed.get()));
            }
            var found = wanted.stream()
                    .map(pull -> follow(member, pull))
                    .flatMap(Optional::stream)
                    .toList();
            return found.stream()
                    .filter(finding -> finding.reason() != Reason.PREPARING)
                    .findFirst()
                    .or(() -> found.stream().findFirst());
        }

        private Optional<StatusReason> follow(ManagedNode member, PullPods.Pull pull) {
            var pod = pullPodsOn(member).stream()
                    .filter(each -> each.name().equals(pull.name()))
                    .findFirst()
                    .orElse(null);
            if (pod == null) {
                return create(member, pull);
            }
            if (pod.hasEnded()) {
                looks.add(pod.createdAt().plus(AFTER_AN_END));
                if (!now.isBefore(pod.createdAt().plus(AFTER_AN_END))) {
                    delete(pod, now);
                }
            } else if (!pod.awaited().isEmpty()) {
                looks.add(pulling.deadlineOf(pod));
            }
            return pulling.findingOf(pod);
        }

        private Optional<StatusReason> create(ManagedNode member, PullPods.Pull pull) {
            var attempt = creations.get(pull.name());
            if (attempt == null) {
                var heldBack = pulling.tooManyFailing(
                        member.name(), pull.images(), cache.startingPods().pullPods(), this::isInUse);
                if (heldBack.isPresent()) {
                    return heldBack;
                }
                if (mustQueue(member, pull)) {
                    return Optional.of(ImagePulls.queued(member.name()));
                }
                var refusal = send(member, pull);
                attempt = new Attempt(
                        member.name(),
                        pull.images(),
                        now.plus(refusal.isPresent() ? AdmissionChecks.ASK_AGAIN : TO_SEE),
                        refusal);
                creations.put(pull.name(), attempt);
            }
            looks.add(attempt.until);
            return Optional.of(attempt.refusal
                    .map(words -> AdmissionChecks.refused(member, "pod that pulls the images", words))
                    .orElse(ImagePulls.underWay(member.name())));
        }

        /** The line changes as agents answer and pods end, and a pull that has begun goes on. So those under way are counted too. */
        private boolean mustQueue(ManagedNode member, PullPods.Pull pull) {
            var seen = cache.startingPods().pullPods();
            var busy = seen.stream()
                    .filter(pod -> pod.trouble() == null
                            && now.isBefore(pulling.deadlineOf(pod))
                            && !Collections.disjoint(pod.awaited(), pull.images()))
                    .toList();
            var nodes = new HashSet<>(busy.stream().map(StartingPod::node).toList());
            var names = new HashSet<>(seen.stream().map(StartingPod::name).toList());
            creations.forEach((name, sent) -> {
                if (sent.refusal.isEmpty()
                        && !names.contains(name)
                        && !Collections.disjoint(sent.images, pull.images())) {
                    nodes.add(sent.node);
                    looks.add(sent.until);
                }
            });
            nodes.remove(member.name());
            if (nodes.size() < 2 * budget) {
                return false;
            }
            behind.put(member.name(), busy);
            busy.forEach(pod -> looks.add(pulling.deadlineOf(pod)));
            return true;
        }

        private Optional<String> send(ManagedNode member, PullPods.Pull pull) {
            try {
                return AdmissionChecks.refusalOf(() ->
                        cluster.trials().createPullPod(pulls.pod(pull, Objects.requireNonNull(member.gpuNode()))));
            } catch (KubernetesClientException e) {
                if (!ApiClients.isConflict(e)) {
                    throw e;
                }
                return Optional.empty();
            }
        }

        private boolean isInUse(String image) {
            return inUse.computeIfAbsent(
                    image,
                    same -> cache.fleet().stream()
                            .anyMatch(member -> !member.isDown()
                                    && Operand.allOf(member.report()
                                                    .map(AgentReport::applied)
                                                    .orElse(null))
                                            .stream()
                                            .anyMatch(operand ->
                                                    operands.pullsOf(operand).startsWith(image + " "))));
        }

        private boolean hasLasted(ManagedNode member) {
            var times = behind.getOrDefault(member.name(), pullPodsOn(member)).stream()
                    .map(pod -> pod.createdAt().plus(ORDINARY_PULL))
                    .toList();
            looks.addAll(times);
            return times.stream().anyMatch(time -> !now.isBefore(time));
        }

        private List<StartingPod> pullPodsOn(ManagedNode member) {
            return cache.startingPods().on(member.name()).stream()
                    .filter(StartingPod::pullsOnly)
                    .toList();
        }
    }
}
