package dev.gpunode.core.node;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Counts the evictions that one change has caused on a node. The log is stored on the Node before each eviction, so neither a restart
 * nor a new grant resets the count.
 *
 * @param retry the value of the node's retry annotation. A new value resets the count
 * @param rounds how many times pods that do not tolerate the taint were evicted
 * @param tolerant how many pods that tolerate the taint were evicted
 */
public record EvictionLog(String revision, String retry, int rounds, int tolerant, Latest latest) {
    private static final int MAX_EVICTIONS = 3;
    private static final StoredFormat<EvictionLog> FORMAT = new StoredFormat<>(EvictionLog.class, List.of());

    /**
     * The last round of evictions.
     *
     * @param pods the uids of the pods. A second request for one of them does not count as a new eviction
     * @param mayReturn whether the pods tolerate the taint
     * @param goneAt when the operator saw that the tolerant pods were gone
     */
    public record Latest(
            String grant,
            Instant at,
            List<String> pods,
            boolean mayReturn,
            @Nullable Instant goneAt) {}

    /** The log of the revision that the node requests, or else of its assigned revision. The log of an earlier change is absent. */
    public static Stored<EvictionLog> of(ManagedNode managed) {
        var requested = managed.request().map(DisruptionRequest::revision);
        return of(managed, requested.orElse(managed.spec().revision()));
    }

    private static Stored<EvictionLog> of(ManagedNode managed, @Nullable String revision) {
        var stored = FORMAT.read(managed.node().annotations().get(WellKnownKeys.EVICTIONS));
        var log = stored.readable().orElse(null);
        boolean outdated = log != null && !log.countsFor(managed, revision);
        return outdated ? new Stored.Absent<>() : stored;
    }

    /** The log to store before these pods are evicted. Either all of them tolerate the taint, or none does. */
    static EvictionLog before(List<PodView> pods, ManagedNode managed, Grant grant, Instant now) {
        var revision = grant.scope().revision();
        var empty = new EvictionLog(revision, retryOf(managed), 0, 0, new Latest("", now, List.of(), false, null));
        var log = of(managed, revision).readable().orElse(empty);
        int added = log.countNew(pods);
        if (added == 0 && log.latest.grant.equals(grant.id())) {
            return log;
        }
        var latest = new Latest(grant.id(), now, pods.stream().map(PodView::uid).toList(), mayReturn(pods), null);
        return latest.mayReturn
                ? new EvictionLog(revision, log.retry, log.rounds, log.tolerant + added, latest)
                : new EvictionLog(revision, log.retry, log.rounds + Math.min(1, added), log.tolerant, latest);
    }

    /** Present if the node's log does not allow the eviction of these pods. */
    static Optional<StatusReason> refusal(Stored<EvictionLog> stored, String node, List<PodView> pods) {
        String cause;
        if (stored instanceof Stored.Unreadable<EvictionLog> unreadable) {
            cause = "The count of evictions %s. Remove it with: kubectl annotate node %s %s-"
                    .formatted(unreadable.problem(), node, WellKnownKeys.EVICTIONS);
        } else if (stored.readable().map(log -> log.allows(pods)).orElse(true)) {
            return Optional.empty();
        } else {
            var returned = mayReturn(pods)
                    ? "It tolerates the taint " + WellKnownKeys.TRANSITION_TAINT
                            + ", and such pods came back after they were evicted. Remove the toleration, move the pod"
                    : "Pods were evicted " + MAX_EVICTIONS
                            + " times for this change, and new pods replaced them. Move the pod";
            cause = returned + ", or reset the count with: kubectl gpunode retry " + node;
        }
        var message = "Pod %s is not evicted from node %s. %s".formatted(Messages.some(pods), node, cause);
        return Optional.of(StatusReason.of(Reason.DRAIN_BLOCKED, message));
    }

    /** Removes the log after its change has ended. */
    static Optional<NodeAction> removeIfObsolete(ManagedNode managed) {
        boolean obsolete = managed.node().annotations().containsKey(WellKnownKeys.EVICTIONS)
                && !managed.isInTransition()
                && (hasMovedOn(managed) || managed.reports(AgentReport::converged));
        var change = NodeChange.NONE.annotate(WellKnownKeys.EVICTIONS, null);
        return obsolete ? Optional.of(new NodeAction.PatchNode(change, "remove the eviction log")) : Optional.empty();
    }

    /** A request for a repair names the applied revision. The change to the assigned one is still to come, and keeps its count. */
    private static boolean hasMovedOn(ManagedNode managed) {
        return !of(managed).exists() && !of(managed, managed.spec().revision()).exists();
    }

    /** Whether the pod has taken the place of a system pod that was evicted for a reboot. */
    boolean isReplacement(PodView pod) {
        return pod.returnsAfterEviction() && tolerant > 0 && !latest.pods.contains(pod.uid());
    }

    EvictionLog seenGone(Instant now) {
        var gone = new Latest(latest.grant, latest.at, latest.pods, latest.mayReturn, now);
        return new EvictionLog(revision, retry, rounds, tolerant, gone);
    }

    NodeChange write() {
        return NodeChange.NONE.annotate(WellKnownKeys.EVICTIONS, FORMAT.write(this));
    }

    /** The first round may evict any number of pods. */
    private boolean allows(List<PodView> pods) {
        int added = countNew(pods);
        return added == 0
                || (mayReturn(pods) ? tolerant == 0 || tolerant + added <= MAX_EVICTIONS : rounds < MAX_EVICTIONS);
    }

    /** The count ends with a transition that reached the host, because its evictions were not wasted. */
    private boolean countsFor(ManagedNode managed, @Nullable String wanted) {
        var ofGrant = managed.history().stream().filter(past -> latest.grant.equals(past.grant()));
        boolean wasted = ofGrant.allMatch(past -> past.outcome() == PastTransition.Outcome.ABANDONED);
        return revision.equals(wanted) && retry.equals(retryOf(managed)) && wasted;
    }

    private int countNew(List<PodView> pods) {
        return (int)
                pods.stream().filter(pod -> !latest.pods.contains(pod.uid())).count();
    }

    private static boolean mayReturn(List<PodView> pods) {
        return pods.stream().anyMatch(pod -> pod.eviction().toleratesTaint());
    }

    private static String retryOf(ManagedNode managed) {
        return managed.node().annotations().getOrDefault(WellKnownKeys.RETRY, "");
    }
}
