package dev.gpunode.operator.reconcile;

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
import dev.gpunode.core.policy.PolicySkew;
import dev.gpunode.core.policy.RememberedRollout;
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
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The stored revisions of all policies. Only the leader writes them, so it lists them once and then remembers its own
 * writes. A watch could lag behind a failure that was just recorded. After a failed write, it lists them again.
 */
public final class RevisionStore {
    private static final Set<Integer> REFUSALS = Set.of(400, 403, 413, 422);

    /** A host whose Node was deleted may register again, and its operands can only run from a stored revision. */
    private static final Duration KEEP_UNUSED = Duration.ofDays(1);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final String namespace;

    /** When each deleted policy lost its last node. After a restart, its revisions are only kept for longer. */
    private final Map<String, Instant> unusedSince = new ConcurrentHashMap<>();

    private final Object recording = new Object();

    /** Null until the revisions have been listed. */
    private volatile @Nullable List<Revision> stored;

    /** The API server has refused a request, and an immediate retry would not help. */
    public static final class Refused extends KubernetesClientException {
        Refused(KubernetesClientException cause) {
            super(ApiClients.describe(cause), cause.getCode(), cause.getStatus());
        }
    }

    public RevisionStore(ClusterCache cache, ClusterClient cluster, String namespace) {
        this.cache = cache;
        this.cluster = cluster;
        this.namespace = namespace;
    }

    /** Returns the spec of every policy and of every stored revision. */
    public List<GpuNodePolicySpec> specs() {
        var earlier = all().stream().filter(Revision::isReadable).map(Revision::spec);
        return Stream.concat(cache.policies().stream().map(GpuNodePolicy::resolvedSpec), earlier)
                .toList();
    }

    /** Returns the policy's last rollout settings, even if it was deleted. Editing them creates no revision. */
    Optional<Rollout> rolloutOf(String policy) {
        var live = cache.policy(policy).map(it -> it.getSpec().rollout());
        return live.or(() -> historyOf(policy)
                .head()
                .map(it -> Objects.requireNonNullElse(
                        it.result().rollout(), it.spec().rollout())));
    }

    public RevisionHistory historyOf(String policy) {
        return RevisionHistory.of(policy, all());
    }

    /** Returns what new nodes get while the policy's current revision may not start. */
    public Optional<Assignment> lastGood(GpuNodePolicy policy) {
        if (!RolloutGate.asPublished(policy).isClosed()) {
            return Optional.empty();
        }
        var lastGood = historyOf(policy.name()).lastGood();
        var current = Assignment.of(policy.name(), policy.getSpec());
        return lastGood.map(good -> current.at(good.id(), good.spec().target()));
    }

    /** Stores the policy's revision, unless it is already the newest. */
    public void recordRevision(GpuNodePolicy policy, Instant now) {
        if (!policy.leaving() && PolicySkew.of(policy).isEmpty()) {
            synchronized (recording) {
                // An edit of a ConfigMap is no new generation, so only the cache shows that this copy of the policy is
                // out of date.
                var copies =
                        cache.policy(policy.name()).orElse(policy).getStatus().configMaps();
                if (copies.equals(policy.getStatus().configMaps())) {
                    historyOf(policy.name()).next(policy, now).ifPresent(next -> write(next, cluster::create));
                }
            }
        }
    }

    /** Stores the outcomes of the policy's revisions, and returns their summary for the policy's status. */
    public @Nullable RolloutMemory recordOutcomes(GpuNodePolicy policy, FleetSummary nodes, Instant now) {
        // A change that was open when the policy began to leave may still fail, and the policy may come back.
        if (policy.restoring() || PolicySkew.of(policy).isPresent()) {
            return policy.getStatus().memory();
        }
        synchronized (recording) {
            recordRevision(policy, now);
            var recorder = new OutcomeRecorder(policy, historyOf(policy.name()), nodes, cache::managedNode);
            recorder.changed().forEach(changed -> write(changed, cluster::writeOutcome));
        }
        var history = historyOf(policy.name());
        return new RolloutMemory(
                namespace,
                RememberedRollout.targetOf(policy.resolvedSpec()),
                history.head().map(head -> head.result().failedOn()).orElse(List.of()),
                history.lastGood().map(Revision::id).orElse(null));
    }

    /**
     * Deletes the revisions that the policy no longer needs. The revisions of a deleted policy are kept until a day
     * after the last node stopped running one of them.
     *
     * @param gone whether the policy is deleted and has released its nodes
     */
    public void prune(GpuNodePolicy policy, boolean gone, Instant now) {
        var surplus = new ArrayList<Revision>();
        for (var name : all().stream().map(Revision::policy).distinct().toList()) {
            boolean own = name.equals(policy.name());
            if (own ? gone : cache.policy(name).isEmpty()) {
                surplus.addAll(isLongUnused(name, now) ? historyOf(name).readable() : List.of());
            } else if (own) {
                unusedSince.remove(name);
                surplus.addAll(historyOf(name).surplus(id -> isInUse(name, id::equals)));
            }
        }
        for (var revision : surplus) {
            send(() -> cluster.deleteRevision(revision));
            replace(revision.name(), null);
        }
    }

    private boolean isLongUnused(String policy, Instant now) {
        var since = unusedSince.compute(
                policy, (same, known) -> isInUse(policy, id -> true) ? null : Objects.requireNonNullElse(known, now));
        boolean expired = since != null && now.isAfter(since.plus(KEEP_UNUSED));
        if (expired) {
            unusedSince.remove(policy);
        }
        return expired;
    }

    private boolean isInUse(String policy, Predicate<String> revision) {
        return cache.nodes().stream()
                .flatMap(view -> {
                    var node = new ManagedNode(view, cache.gpuNode(view.name()), PolicyMatch.NONE);
                    var applied = node.applied().stream();
                    var targets = Stream.concat(applied, view.journal().readable().map(Journal::to).stream());
                    return Stream.concat(
                            Stream.ofNullable(node.spec().assignment()), targets.map(ResolvedTarget::assignment));
                })
                .anyMatch(used -> used.policy().equals(policy) && !used.restores() && revision.test(used.revision()));
    }

    private List<Revision> all() {
        var known = stored;
        return known != null ? known : load();
    }

    private synchronized List<Revision> load() {
        if (stored == null) {
            send(() -> stored = cluster.revisions());
        }
        return Objects.requireNonNull(stored);
    }

    private void write(Revision revision, UnaryOperator<Revision> request) {
        send(() -> replace(revision.name(), request.apply(revision)));
    }

    private void send(Runnable request) {
        try {
            request.run();
        } catch (KubernetesClientException e) {
            synchronized (this) {
                stored = null;
            }
            throw REFUSALS.contains(e.getCode()) ? new Refused(e) : e;
        }
    }

    private synchronized void replace(String name, @Nullable Revision written) {
        var known = stored;
        if (known != null) {
            var others = known.stream().filter(other -> !other.name().equals(name));
            stored = Stream.concat(others, Stream.ofNullable(written)).toList();
        }
    }
}
