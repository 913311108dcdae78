package dev.gpunode.operator.reconcile;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.history.OutcomeRecorder;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Every policy's stored revisions. Only the leader writes them, so it lists them once and then keeps what it wrote: no watch can lag
 * behind a failure that was just recorded. After any write that fails, it lists them again.
 */
public final class RevisionStore {

    private static final Set<Integer> REFUSALS = Set.of(400, 403, 413, 422);

    /** A host whose Node is deleted may register again, and its operands are run only from a stored revision. */
    private static final Duration FOR_ABSENT_NODES = Duration.ofDays(1);

    /** By deleted policy. Losing this only keeps its revisions longer. */
    private final Map<String, Instant> unusedSince = new ConcurrentHashMap<>();

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final String namespace;
    private final Object recording = new Object();
    private volatile @Nullable List<Revision> stored;

    /** The API server will not have it, and asking again at once would not help. */
    static final class Refused extends KubernetesClientException {
        Refused(KubernetesClientException cause) {
            super(ApiClients.describe(cause), cause.getCode(), cause.getStatus());
        }
    }

    RevisionStore(ClusterCache cache, ClusterClient cluster, String namespace) {
        this.cache = cache;
        this.cluster = cluster;
        this.namespace = namespace;
    }

    /** The spec of every policy, and of every revision that is remembered. */
    public List<GpuNodePolicySpec> specs() {
        return Stream.concat(
                        cache.policies().stream().map(GpuNodePolicy::getSpec),
                        all().stream().filter(Revision::isReadable).map(Revision::spec))
                .toList();
    }

    /** The rollout settings that an admin last gave the policy, also after it has been deleted. Editing them starts no revision. */
    Optional<Rollout> rolloutOf(String policy) {
        return cache.policies().stream()
                .filter(live -> live.name().equals(policy))
                .findFirst()
                .map(live -> live.getSpec().rollout())
                .or(() -> of(policy)
                        .head()
                        .map(newest -> Objects.requireNonNullElse(
                                newest.result().rollout(), newest.spec().rollout())));
    }

    RevisionHistory of(String policy) {
        return RevisionHistory.of(policy, all());
    }

    /** Present only while new nodes may need it. */
    Optional<Assignment> lastGood(GpuNodePolicy policy) {
        return RolloutGate.asPublished(policy).isClosed()
                ? of(policy.name())
                        .lastGood()
                        .map(good -> Assignment.of(policy.name(), policy.getSpec())
                                .at(
                                        good.id(),
                                        Assignment.of(policy.name(), good.spec())
                                                .target()))
                : Optional.empty();
    }

    /** Stores the policy's revision, unless it is the newest already. */
    void record(GpuNodePolicy policy, Instant now) {
        if (!policy.leaving() && policy.skew().isEmpty()) {
            synchronized (recording) {
                of(policy.name()).next(policy, now).ifPresent(next -> write(next, () -> cluster.create(next)));
            }
        }
    }

    /** Stores what has become of the policy's revisions, and returns it for the policy's status. */
    @Nullable
    RolloutMemory review(GpuNodePolicy policy, FleetSummary roll, Instant now) {
        if (policy.leaving() || policy.skew().isPresent()) {
            return policy.getStatus().memory();
        }
        synchronized (recording) {
            record(policy, now);
            new OutcomeRecorder(
                            policy,
                            of(policy.name()),
                            roll,
                            name -> cache.node(name).map(cache::member))
                    .changed()
                    .forEach(changed -> write(changed, () -> cluster.writeOutcome(changed)));
        }
        var history = of(policy.name());
        return new RolloutMemory(
                namespace,
                RolloutMemory.targetOf(policy.getSpec()),
                history.head().map(head -> head.result().failedOn()).orElse(List.of()),
                history.lastGood().map(Revision::id).orElse(null));
    }

    /**
     * Deletes what the policy no longer needs. A deleted policy's revisions stay for as long as a node runs one of them, and a day longer.
     *
     * @param gone the policy has been deleted, and has left its nodes
     */
    void prune(GpuNodePolicy policy, boolean gone, Instant now) {
        var living = cache.policies().stream().map(GpuNodePolicy::name).toList();
        var surplus = new ArrayList<Revision>();
        for (var name : all().stream().map(Revision::policy).distinct().toList()) {
            boolean own = name.equals(policy.name());
            if (own ? gone : !living.contains(name)) {
                surplus.addAll(isLongUnused(name, now) ? of(name).readable() : List.of());
            } else if (own) {
                unusedSince.remove(name);
                surplus.addAll(of(name).surplus(id -> isRun(name, id::equals)));
            }
        }
        surplus.forEach(revision -> write(revision, () -> {
            cluster.deleteRevision(revision);
            return null;
        }));
    }

    private boolean isLongUnused(String policy, Instant now) {
        var since = unusedSince.compute(
                policy, (same, known) -> isRun(policy, id -> true) ? null : Objects.requireNonNullElse(known, now));
        boolean over = since != null && now.isAfter(since.plus(FOR_ABSENT_NODES));
        if (over) {
            unusedSince.remove(policy);
        }
        return over;
    }

    private boolean isRun(String policy, Predicate<String> revision) {
        return cache.nodes().stream().anyMatch(node -> {
            var member = new ManagedNode(node, cache.gpuNode(node.name()), new PolicyMatch(List.of()));
            var targets = Stream.of(
                            member.report().map(AgentReport::applied),
                            node.journal().readable().map(Journal::to))
                    .flatMap(Optional::stream);
            return Stream.concat(Stream.ofNullable(member.spec().assignment()), targets.map(ResolvedTarget::assignment))
                    .anyMatch(run -> run.policy().equals(policy) && !run.restores() && revision.test(run.revision()));
        });
    }

    private List<Revision> all() {
        var known = stored;
        return known != null ? known : load();
    }

    private synchronized List<Revision> load() {
        var known = stored;
        if (known == null) {
            try {
                known = cluster.revisions();
            } catch (KubernetesClientException e) {
                throw sorted(e);
            }
            stored = known;
        }
        return known;
    }

    /** The request returns what is stored afterwards. */
    private void write(Revision revision, Supplier<@Nullable Revision> request) {
        try {
            replace(revision.name(), request.get());
        } catch (KubernetesClientException e) {
            forget();
            throw sorted(e);
        }
    }

    private static KubernetesClientException sorted(KubernetesClientException problem) {
        return REFUSALS.contains(problem.getCode()) ? new Refused(problem) : problem;
    }

    private synchronized void replace(String name, @Nullable Revision written) {
        var known = stored;
        if (known != null) {
            stored = Stream.concat(
                            known.stream().filter(other -> !other.name().equals(name)), Stream.ofNullable(written))
                    .toList();
        }
    }

    private synchronized void forget() {
        stored = null;
    }
}
