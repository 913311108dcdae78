package dev.gpunode.core.history;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.policy.PolicyChanges;
import dev.gpunode.core.policy.RememberedRollout;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;

/** The stored revisions of one policy, newest first. */
public record RevisionHistory(List<Revision> all) {
    private static final int MAX_REVISIONS = 10;

    public static RevisionHistory of(String policy, Collection<Revision> stored) {
        var own = stored.stream().filter(revision -> revision.policy().equals(policy));
        var newestFirst = Comparator.comparingLong(Revision::number).reversed();
        return new RevisionHistory(own.sorted(newestFirst).toList());
    }

    public List<Revision> readable() {
        return all.stream().filter(Revision::isReadable).toList();
    }

    /** The newest revision, unless it is unreadable. */
    public Optional<Revision> head() {
        return all.stream().findFirst().filter(Revision::isReadable);
    }

    public Optional<Revision> find(String id) {
        return newest(revision -> revision.id().equals(id));
    }

    /** A revision that has both succeeded and failed is used only if there is no better one. */
    public Optional<Revision> lastGood() {
        return newest(revision -> revision.result().isGood())
                .or(() -> newest(revision -> revision.result().succeeded()));
    }

    private Optional<Revision> newest(Predicate<Revision> test) {
        return all.stream().filter(Revision::isReadable).filter(test).findFirst();
    }

    /** Whether this copy of the policy is older than the newest revision, which happens when a watch lags. */
    public boolean isAheadOf(GpuNodePolicy policy) {
        var newest = head().flatMap(head -> head.content().readable()).orElse(null);
        return newest != null
                && newest.uid().equals(uidOf(policy))
                && newest.generation() > policy.getMetadata().getGeneration();
    }

    /** The revision to store, if the policy's revision is new. It inherits the outcome if the last one asked the same of the hosts. */
    public Optional<Revision> next(GpuNodePolicy policy, Instant now) {
        var spec = policy.resolvedSpec();
        var head = head().orElse(null);
        if (isAheadOf(policy)
                || !policy.isResolved()
                || (head != null && head.id().equals(spec.revision()))) {
            return Optional.empty();
        }
        boolean sameTarget =
                head != null && RememberedRollout.targetOf(head.spec()).equals(RememberedRollout.targetOf(spec));
        var outcome = new Stored.Present<>(head != null && sameTarget ? head.result() : firstOutcome(policy));
        var changed = head == null ? List.<String>of() : changes(head.spec(), spec);
        long generation = policy.getMetadata().getGeneration();
        var content =
                new Revision.Content(spec, uidOf(policy), generation, now.truncatedTo(ChronoUnit.SECONDS), changed);
        long number = all.isEmpty() ? 1 : all.get(0).number() + 1;
        return Optional.of(
                new Revision(policy.name(), spec.revision(), number, "", new Stored.Present<>(content), outcome));
    }

    /** If the newest revision is lost or unreadable, the failures are taken from the policy's status, so that a halt survives. */
    private RevisionOutcome firstOutcome(GpuNodePolicy policy) {
        var failed = head().isEmpty() ? RememberedRollout.failuresOf(policy) : List.<String>of();
        var failures = failed.stream().map(node -> new RevisionOutcome.Failure(node, null, null));
        var earlier = find(policy.resolvedSpec().revision()).map(Revision::result);
        var retry = policy.getMetadata().getAnnotations().get(WellKnownKeys.RETRY);
        boolean wasGood = earlier.filter(RevisionOutcome::isGood).isPresent();
        return new RevisionOutcome(wasGood, false, failures.toList(), null, retry, null);
    }

    /**
     * The revisions to delete: earlier copies of a revision that was applied again, and those beyond the newest ten that no node runs.
     * The last good revision is always kept.
     */
    public List<Revision> surplus(Predicate<String> isRun) {
        var good = lastGood().orElse(null);
        var seen = new HashSet<String>();
        var surplus = new ArrayList<Revision>();
        for (var revision : readable()) {
            boolean copy = !seen.add(revision.id());
            if (!revision.equals(good) && (copy || (seen.size() > MAX_REVISIONS && !isRun.test(revision.id())))) {
                surplus.add(revision);
            }
        }
        return surplus;
    }

    /** The names of the fields that differ and are part of the revision. */
    public static List<String> changes(GpuNodePolicySpec before, GpuNodePolicySpec after) {
        var edits = PolicyChanges.between(before, after).stream().filter(it -> it.disruption() != Disruption.NOTHING);
        return edits.map(FieldChange::field).toList();
    }

    private static String uidOf(GpuNodePolicy policy) {
        return Objects.requireNonNullElse(policy.getMetadata().getUid(), "");
    }
}
