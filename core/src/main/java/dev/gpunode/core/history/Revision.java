package dev.gpunode.core.history;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.List;

/**
 * One revision of a policy, as it is stored.
 *
 * @param number grows with each edit of the policy, also one that returns to an earlier revision
 * @param version the resourceVersion of its object
 */
public record Revision(
        String policy,
        String id,
        long number,
        String version,
        Stored<Content> content,
        Stored<RevisionOutcome> outcome) {

    private static final int LONGEST_PREFIX = 200;

    /**
     * What never changes. The uid and the generation tell a stale copy of the policy from a new edit.
     *
     * @param changed the fields in which it differs from the revision that it replaced, which may not be kept as long
     */
    public record Content(
            GpuNodePolicySpec spec, String uid, long generation, Instant createdAt, List<String> changed) {
        public static final StoredFormat<Content> FORMAT = new StoredFormat<>(Content.class, List.of());
    }

    /** The name of its object. */
    public String name() {
        return (policy.length() > LONGEST_PREFIX ? CanonicalJson.hash(policy, 8) : policy) + "-" + id + "-" + number;
    }

    /** False for one that is corrupt, or that a later release wrote. It is then neither used nor changed. */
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
