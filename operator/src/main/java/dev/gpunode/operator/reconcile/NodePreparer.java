package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.ImagePulls;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.rollout.Schedule;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.operands.PullPods;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Pod;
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
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Prepares a node for its next revision before it is drained: the cluster must accept the operands, and their images
 * must be on the node. Nothing is stored. A finished pull pod proves that the images are there, and keeps the kubelet
 * from garbage-collecting them.
 */
public final class NodePreparer {
    /** A shorter pull is not reported in the node's status. */
    private static final Duration SHORT_PULL = Duration.ofSeconds(3);

    /** How long a write is trusted while the cache does not show it. */
    private static final Duration CACHE_LAG = Duration.ofSeconds(10);

    /** A pull pod that the kubelet has ended is replaced at this age. */
    private static final Duration REPLACE_AFTER = Duration.ofMinutes(1);

    /** Nodes that wait for these reasons are next in the queue, so they pull ahead of time. */
    private static final Set<Reason> QUEUED = Set.of(
            Reason.WAITING_FOR_BUDGET,
            Reason.OUTSIDE_WINDOW,
            Reason.DRAIN_BLOCKED,
            Reason.WAITING_FOR_VIRTUAL_MACHINES);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final OperandPods operands;
    private final OperandDaemonSets daemonSets;
    private final PullPods pullPods;
    private final AdmissionChecks admission;
    private final Map<String, Creation> creations = new ConcurrentHashMap<>();
    private final ExpiringMap<String, StartingPod> deletions = new ExpiringMap<>(CACHE_LAG);

    /** A recent request to create a pull pod. */
    private record Creation(String node, List<String> images, Instant expiresAt, Optional<String> refusal) {}

    public NodePreparer(ClusterCache cache, ClusterClient cluster, OperandPods operands, OperandDaemonSets daemonSets) {
        this.cache = cache;
        this.cluster = cluster;
        this.operands = operands;
        this.daemonSets = daemonSets;
        pullPods = new PullPods(operands);
        admission = new AdmissionChecks(cache, cluster, daemonSets, pullPods);
    }

    public AdmissionChecks admission() {
        return admission;
    }

    /** Deletes the node's pull pods that are no longer needed, or whose revision may not start. */
    public void deleteUnneededPullPods(ManagedNode node, Instant now) {
        var present = pullPodsOn(node);
        if (present.isEmpty()) {
            return;
        }
        boolean mayStart = node.policy()
                .filter(policy -> RolloutGate.asPublished(policy).closedTo(node).isEmpty())
                .isPresent();
        var needed = mayStart ? pullsOf(node).stream().map(PullPods.Pull::name).toList() : List.of();
        present.stream().filter(pod -> !needed.contains(pod.name())).forEach(pod -> delete(pod, now));
    }

    Round begin(GpuNodePolicy policy, int nodeCount, NextReconcile next, Instant now) {
        creations.values().removeIf(creation -> !now.isBefore(creation.expiresAt));
        return new Round(policy.getSpec().rollout(), nodeCount, next, now);
    }

    private List<PullPods.Pull> pullsOf(ManagedNode node) {
        var running = AdmissionChecks.enabledOn(node, appliedOperands(node));
        return pullPods.between(node.name(), running, AdmissionChecks.enabledOn(node, node.nextOperands()));
    }

    private static List<Operand> appliedOperands(ManagedNode node) {
        return Operand.allOf(node.applied().orElse(null));
    }

    private List<StartingPod> pullPodsOn(ManagedNode node) {
        return cache.startingPods().pullPodsOn(node.name());
    }

    private void delete(StartingPod pod, Instant now) {
        if (deletions.get(pod.uid(), now).isEmpty()) {
            ApiClients.writeUnlessStale(() -> cluster.delete(pod));
            deletions.put(pod.uid(), pod, now);
            creations.remove(pod.name());
        }
    }

    /** The preparation during one reconcile of a policy. Each node is prepared at most once in it. */
    final class Round {
        private final ImagePulls rules;
        private final long budget;
        private final NextReconcile next;
        private final Instant now;
        private final Map<String, Optional<StatusReason>> obstacles = new HashMap<>();
        private final Map<String, Boolean> imagesInUse = new HashMap<>();

        /** For each node that may not pull yet, the pull pods that it waits for. */
        private final Map<String, List<StartingPod>> awaitedPods = new HashMap<>();

        private Round(Rollout rollout, int nodeCount, NextReconcile next, Instant now) {
            rules = new ImagePulls(rollout.transitionTimeout(), now);
            budget = rollout.maxUnavailable().outOf(nodeCount);
            this.next = next;
            this.now = now;
        }

        /**
         * Prepares the node as far as possible now. The node gets no grant until this returns nothing.
         *
         * @implNote Rule: prepare-before-drain
         */
        private Optional<StatusReason> obstacle(ManagedNode node) {
            return obstacles.computeIfAbsent(node.name(), name -> prepare(node));
        }

        /** Returns the obstacle unless it is a pull in progress. A node that is pulling keeps its place in the queue. */
        Optional<StatusReason> failure(ManagedNode node) {
            return obstacle(node).filter(found -> found.reason() != Reason.PREPARING);
        }

        /** Whether any node that this round has looked at is still pulling. */
        boolean isPulling() {
            var found = obstacles.values().stream().flatMap(Optional::stream);
            return found.anyMatch(obstacle -> obstacle.reason() == Reason.PREPARING);
        }

        /**
         * Turns the grants of unprepared nodes into refusals, and leaves out the refusals for short pulls. The next
         * nodes in the queue are prepared too, so that they are ready when a slot is free.
         */
        Schedule holdBackUnprepared(Schedule schedule) {
            var granted = new ArrayList<ManagedNode>();
            var refused = new ArrayList<Schedule.Refusal>();
            for (var node : schedule.granted()) {
                obstacle(node)
                        .ifPresentOrElse(why -> refused.add(new Schedule.Refusal(node, why)), () -> granted.add(node));
            }
            refused.addAll(schedule.refused());

            var published = new ArrayList<Schedule.Refusal>();
            long lookAhead = budget;
            for (var refusal : refused) {
                var node = refusal.node();
                var why = refusal.reason();
                if (QUEUED.contains(why.reason())
                        && (lookAhead > 0 || !pullPodsOn(node).isEmpty())) {
                    var failure = failure(node);
                    lookAhead -= failure.isEmpty() ? 1 : 0;
                    why = failure.orElse(why);
                }
                if (why.reason() != Reason.PREPARING || isLongPull(node)) {
                    published.add(new Schedule.Refusal(node, why));
                }
            }
            return new Schedule(granted, published);
        }

        private Optional<StatusReason> prepare(ManagedNode node) {
            if (node.request().filter(DisruptionRequest::keepsTarget).isPresent()) {
                return Optional.empty();
            }
            var blocker =
                    node.report().flatMap(report -> report.blockers().stream().findFirst());
            if (blocker.isPresent()) {
                return blocker;
            }
            var refusal = admission.obstacle(node, node.nextOperands(), now);
            if (refusal.isPresent()) {
                next.add(now.plus(AdmissionChecks.RECHECK_INTERVAL));
                return refusal;
            }
            var pulls = pullsOf(node);
            for (var operand : node.nextOperands()) {
                if (!pulls.isEmpty() && !daemonSets.isTrusted(node, operand)) {
                    return Optional.of(TrustedSettings.unnamed(node, operand));
                }
            }
            var unfinished =
                    pulls.stream().flatMap(pull -> advance(node, pull).stream()).toList();
            var failures = unfinished.stream().filter(found -> found.reason() != Reason.PREPARING);
            return Stream.concat(failures, unfinished.stream()).findFirst();
        }

        /** Returns nothing when the pull has finished. */
        private Optional<StatusReason> advance(ManagedNode node, PullPods.Pull pull) {
            var named = pullPodsOn(node).stream().filter(each -> each.name().equals(pull.name()));
            var pod = named.findFirst().orElse(null);
            if (pod == null) {
                return Optional.of(start(node, pull));
            }
            if (pod.hasEnded()) {
                var replaceAt = pod.createdAt().plus(REPLACE_AFTER);
                next.add(replaceAt);
                if (!now.isBefore(replaceAt)) {
                    delete(pod, now);
                }
            } else if (!pod.awaited().isEmpty()) {
                next.add(rules.deadlineOf(pod));
            }
            return rules.findingOf(pod);
        }

        private StatusReason start(ManagedNode node, PullPods.Pull pull) {
            var creation = creations.get(pull.name());
            if (creation == null) {
                var all = cache.startingPods().pullPods();
                var heldBack = rules.tooManyFailing(node.name(), pull.images(), all, this::isInUse);
                if (heldBack.isPresent()) {
                    return heldBack.get();
                }
                if (mustWaitForOthers(node, pull, all)) {
                    return ImagePulls.queued(node.name());
                }
                var refusal = create(pullPods.pod(pull, Objects.requireNonNull(node.gpuNode())));
                var expiresAt = now.plus(refusal.isPresent() ? AdmissionChecks.RECHECK_INTERVAL : CACHE_LAG);
                creation = new Creation(node.name(), pull.images(), expiresAt, refusal);
                creations.put(pull.name(), creation);
            }
            next.add(creation.expiresAt);
            return creation.refusal
                    .map(message -> AdmissionChecks.rejected(node, "pod that pulls the images", message))
                    .orElse(ImagePulls.underWay(node.name()));
        }

        /**
         * At most twice as many nodes as the budget pull an image at a time. The pulls in progress are counted, because
         * they continue when the order of the queue changes.
         */
        private boolean mustWaitForOthers(ManagedNode node, PullPods.Pull pull, List<StartingPod> all) {
            var pulling = all.stream()
                    .filter(pod -> pod.trouble() == null && now.isBefore(rules.deadlineOf(pod)))
                    .filter(pod -> !Collections.disjoint(pod.awaited(), pull.images()))
                    .toList();
            var others = pulling.stream().map(StartingPod::node).collect(Collectors.toCollection(HashSet::new));
            var cached = all.stream().map(StartingPod::name).collect(Collectors.toSet());
            creations.forEach((name, sent) -> {
                boolean unconfirmed = sent.refusal.isEmpty() && !cached.contains(name);
                if (unconfirmed && !Collections.disjoint(sent.images, pull.images())) {
                    others.add(sent.node);
                    next.add(sent.expiresAt);
                }
            });
            others.remove(node.name());
            if (others.size() < 2 * budget) {
                return false;
            }
            awaitedPods.put(node.name(), pulling);
            pulling.forEach(pod -> next.add(rules.deadlineOf(pod)));
            return true;
        }

        /** Returns the API server's message if it refuses the pod. A pod that exists already is no refusal. */
        private Optional<String> create(Pod pod) {
            try {
                return AdmissionChecks.refusalOf(() -> cluster.createPullPod(pod));
            } catch (KubernetesClientException e) {
                if (!ApiClients.isConflict(e)) {
                    throw e;
                }
                return Optional.empty();
            }
        }

        private boolean isInUse(String image) {
            return imagesInUse.computeIfAbsent(
                    image,
                    same -> cache.fleet().stream()
                            .filter(node -> !node.isDown())
                            .flatMap(node -> appliedOperands(node).stream())
                            .anyMatch(operand -> operands.pullsOf(operand).startsWith(image + " ")));
        }

        private boolean isLongPull(ManagedNode node) {
            boolean isLong = false;
            for (var pod : awaitedPods.getOrDefault(node.name(), pullPodsOn(node))) {
                next.add(pod.createdAt().plus(SHORT_PULL));
                isLong |= !now.isBefore(pod.createdAt().plus(SHORT_PULL));
            }
            return isLong;
        }
    }
}
