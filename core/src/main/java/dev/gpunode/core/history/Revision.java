package dev.gpunode.core.history;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.List;

/**
 * One stored revision of a policy.
 *
 * @param number increases with each edit of the policy, even with one that returns to an earlier revision
 * @param version the resourceVersion of its object
 */
public record Revision(
        String policy,
        String id,
        long number,
        String version,
        Stored<Content> content,
        Stored<RevisionOutcome> outcome) {

    private static final int MAX_PREFIX_LENGTH = 200;

    /**
     * The part that never changes. The uid and the generation distinguish a stale copy of the policy from a new edit.
     *
     * @param changed the fields that differ from the previous revision, which may be deleted before this one
     */
    public record Content(
            GpuNodePolicySpec spec, String uid, long generation, Instant createdAt, List<String> changed) {
        public static final StoredFormat<Content> FORMAT = new StoredFormat<>(Content.class, List.of());
    }

    /** The name of its object. */
    public String name() {
        return (policy.length() > MAX_PREFIX_LENGTH ? CanonicalJson.hash(policy, 8) : policy) + "-" + id + "-" + number;
    }

    /** A revision that is corrupt, or that a later release wrote, is neither used nor changed. */
    public boolean isReadable() {
        return content.readable().isPresent() && outcome.readable().isPresent();
    }

    public GpuNodePolicySpec spec() {
        return content.readable().orElseThrow().spec();
    }

    public RevisionOutcome result() {
        return outcome.readable().orElseThrow();
    }

    public Revision with(RevisionOutcome result) {
        return new Revision(policy, id, number, version, content, new Stored.Present<>(result));
    }

    public Revision atVersion(String newVersion) {
        return new Revision(policy, id, number, newVersion, content, outcome);
    }
}
