package dev.gpunode.core.node;

import dev.gpunode.api.WellKnownKeys;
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
 * The evictions that one change has cost a node. It is stored on the Node before each of them, so that neither a restart nor
 * a new grant starts the count again.
 *
 * @param retry the value of the retry annotation. A new one starts the count again
 * @param rounds how often pods that the taint keeps away were evicted
 * @param tolerant how many pods that tolerate the taint were evicted
 */
public record EvictionLog(String revision, String retry, int rounds, int tolerant, Latest latest) {
    static final int MOST = 3;

    private static final StoredFormat<EvictionLog> FORMAT = new StoredFormat<>(EvictionLog.class, List.of());

    /**
     * The last round.
     *
     * @param pods their uids. Asking one of them again is no new eviction
     * @param mayReturn they tolerate the taint
     * @param goneAt when such pods were seen to have gone
     */
    public record Latest(
            String grant,
            Instant at,
            List<String> pods,
            boolean mayReturn,
            @Nullable Instant goneAt) {}

    /** Absent once the change that it counted for is over. */
    static Stored<EvictionLog> of(ManagedNode member, @Nullable String revision) {
        var stored = FORMAT.read(member.node().annotations().get(WellKnownKeys.EVICTIONS));
        return stored.readable().filter(log -> !log.countsFor(member, revision)).isPresent()
                ? new Stored.Absent<>()
                : stored;
    }

    /** For the change that the node asks for, or else the one that it is assigned. */
    static Stored<EvictionLog> of(ManagedNode member) {
        return of(
                member,
                member.request()
                        .map(DisruptionRequest::revision)
                        .orElse(member.spec().revision()));
    }

    /** The log as it must be stored before these pods are evicted. Either all of them tolerate the taint, or none does. */
    static EvictionLog before(List<PodView> pods, ManagedNode member, Grant grant, Instant now) {
        var revision = grant.scope().revision();
        var latest = new Latest(grant.id(), now, pods.stream().map(PodView::uid).toList(), mayReturn(pods), null);
        var log = of(member, revision)
                .readable()
                .orElseGet(() ->
                        new EvictionLog(revision, retryOf(member), 0, 0, new Latest("", now, List.of(), false, null)));
        int fresh = log.countFresh(pods);
        if (fresh == 0 && log.latest.grant.equals(grant.id())) {
            return log;
        }
        return new EvictionLog(
                revision,
                log.retry,
                log.rounds + (latest.mayReturn ? 0 : Math.min(1, fresh)),
                log.tolerant + (latest.mayReturn ? fresh : 0),
                latest);
    }

    /** Removes a log that has served its purpose. */
    static Optional<NodeAction> tidy(ManagedNode member) {
        boolean spent = member.node().annotations().containsKey(WellKnownKeys.EVICTIONS)
                && !member.isInTransition()
                && (!of(member).exists()
                        || member.report().filter(report -> report.converged()).isPresent());
        return spent
                ? Optional.of(new NodeAction.PatchNode(
                        NodeChange.NONE.annotate(WellKnownKeys.EVICTIONS, null), "forget its evictions"))
                : Optional.empty();
    }

    /** The first round may be of any size. */
    boolean allows(List<PodView> pods) {
        int fresh = countFresh(pods);
        return fresh == 0 || (mayReturn(pods) ? tolerant == 0 || tolerant + fresh <= MOST : rounds < MOST);
    }

    EvictionLog seenGone(Instant now) {
        return new EvictionLog(
                revision,
                retry,
                rounds,
                tolerant,
                new Latest(latest.grant, latest.at, latest.pods, latest.mayReturn, now));
    }

    NodeChange write() {
        return NodeChange.NONE.annotate(WellKnownKeys.EVICTIONS, FORMAT.write(this));
    }

    /** A transition that got as far as the host has put the evictions to use. */
    private boolean countsFor(ManagedNode member, @Nullable String wanted) {
        return revision.equals(wanted)
                && retry.equals(retryOf(member))
                && member.report().stream()
                        .flatMap(report -> report.history().stream())
                        .noneMatch(past -> latest.grant.equals(past.grant())
                                && past.outcome() != PastTransition.Outcome.ABANDONED);
    }

    private int countFresh(List<PodView> pods) {
        return pods.stream()
                .filter(pod -> !latest.pods.contains(pod.uid()))
                .toList()
                .size();
    }

    private static boolean mayReturn(List<PodView> pods) {
        return pods.stream().anyMatch(pod -> pod.eviction().toleratesTaint());
    }

    private static String retryOf(ManagedNode member) {
        return member.node().annotations().getOrDefault(WellKnownKeys.RETRY, "");
    }
}
