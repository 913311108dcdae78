package dev.gpunode.core.history;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.RolloutMemory;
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

    public static final int KEPT = 10;

    public static RevisionHistory of(String policy, Collection<Revision> stored) {
        return new RevisionHistory(stored.stream()
                .filter(revision -> revision.policy().equals(policy))
                .sorted(Comparator.comparingLong(Revision::number).reversed())
                .toList());
    }

    public List<Revision> readable() {
        return all.stream().filter(Revision::isReadable).toList();
    }

    /** The newest, unless that cannot be read. */
    public Optional<Revision> head() {
        return all.stream().findFirst().filter(Revision::isReadable);
    }

    public Optional<Revision> find(String id) {
        return all.stream()
                .filter(revision -> revision.isReadable() && revision.id().equals(id))
                .findFirst();
    }

    /** One that has both succeeded and failed serves only where there is no better. */
    public Optional<Revision> lastGood() {
        var known = readable();
        return known.stream()
                .filter(revision -> revision.result().isGood())
                .findFirst()
                .or(() -> known.stream()
                        .filter(revision -> revision.result().succeeded())
                        .findFirst());
    }

    /** True for a copy of the policy from before its newest revision, as a lagging watch gives. */
    public boolean isAheadOf(GpuNodePolicy policy) {
        return head().flatMap(head -> head.content().readable())
                .filter(content -> content.uid().equals(uidOf(policy))
                        && content.generation() > policy.getMetadata().getGeneration())
                .isPresent();
    }

    /** The revision to store, unless the newest is the policy's own. It takes over the outcome of one that asked the same of the hosts. */
    public Optional<Revision> next(GpuNodePolicy policy, Instant now) {
        var spec = policy.getSpec();
        if (isAheadOf(policy)
                || head().filter(head -> head.id().equals(spec.revision())).isPresent()) {
            return Optional.empty();
        }
        var outcome = head().filter(head -> RolloutMemory.targetOf(head.spec()).equals(RolloutMemory.targetOf(spec)))
                .map(Revision::result)
                .orElseGet(() -> firstOutcome(policy));
        var content = new Revision.Content(
                spec,
                uidOf(policy),
                policy.getMetadata().getGeneration(),
                now.truncatedTo(ChronoUnit.SECONDS),
                head().map(head -> changes(head.spec(), spec)).orElse(List.of()));
        return Optional.of(new Revision(
                policy.name(),
                spec.revision(),
                all.isEmpty() ? 1 : all.get(0).number() + 1,
                "",
                new Stored.Present<>(content),
                new Stored.Present<>(outcome)));
    }

    /** Where the newest revision is lost or unreadable, the policy's status still knows of a halt. */
    private RevisionOutcome firstOutcome(GpuNodePolicy policy) {
        var failed = head().isEmpty() ? RolloutMemory.failuresOf(policy) : List.<String>of();
        boolean wasGood = find(policy.getSpec().revision())
                .filter(earlier -> earlier.result().isGood())
                .isPresent();
        return new RevisionOutcome(
                wasGood,
                false,
                failed.stream()
                        .map(node -> new RevisionOutcome.Failure(node, null, null))
                        .toList(),
                null,
                policy.getMetadata().getAnnotations().get(WellKnownKeys.RETRY));
    }

    /** Those beyond the newest ten, but for the last good one and any that a node runs; and the earlier copy of one that was applied again. */
    public List<Revision> surplus(Predicate<String> isRun) {
        var good = lastGood().orElse(null);
        var seen = new HashSet<String>();
        var surplus = new ArrayList<Revision>();
        for (var revision : readable()) {
            boolean again = !seen.add(revision.id());
            if (!revision.equals(good) && (again || (seen.size() > KEPT && !isRun.test(revision.id())))) {
                surplus.add(revision);
            }
        }
        return surplus;
    }

    /** The names of the fields that differ, among those that make a revision. */
    public static List<String> changes(GpuNodePolicySpec before, GpuNodePolicySpec after) {
        return FieldDisruptions.between(before, after).stream()
                .filter(edit -> edit.disruption() != Disruption.NOTHING)
                .map(FieldChange::field)
                .toList();
    }

    private static String uidOf(GpuNodePolicy policy) {
        return Objects.requireNonNullElse(policy.getMetadata().getUid(), "");
    }
}
