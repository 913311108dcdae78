package dev.gpunode.core.history;

import com.fasterxml.jackson.annotation.JsonIgnore;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.stored.StoredFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The result of rolling out a revision.
 *
 * @param succeeded whether a node has changed to the revision, and then advertised its GPUs
 * @param completed whether all nodes were Ready at the revision at the same time
 * @param cause why the first of the failed nodes failed
 * @param retry the last value of the policy's retry annotation that the operator has acted on
 * @param rollout the policy's rollout settings, if they were edited while this was its newest revision
 */
public record RevisionOutcome(
        boolean succeeded,
        boolean completed,
        List<Failure> failures,
        @Nullable String cause,
        @Nullable String retry,
        @Nullable Rollout rollout) {
    public static final StoredFormat<RevisionOutcome> FORMAT = new StoredFormat<>(RevisionOutcome.class, List.of());

    /**
     * A node on which the revision failed.
     *
     * @param transition the ID of the failed transition. A node that has it in its history is the same host, so it is believed when it
     *     stops reporting the failure. It is null after the node got another target, because its agent then forgets the failure
     * @param retry the value of the node's retry annotation at the time
     */
    public record Failure(
            String node,
            @Nullable String transition,
            @Nullable String retry) {}

    /** A completed revision stays good. If a node fails at a revision that the whole fleet has run, the node is probably at fault. */
    @JsonIgnore
    public boolean isGood() {
        return completed || (succeeded && failures.isEmpty());
    }

    public List<String> failedOn() {
        return failures.stream().map(Failure::node).toList();
    }

    RevisionOutcome withSucceeded(boolean value) {
        return new RevisionOutcome(value, completed, failures, cause, retry, rollout);
    }
}
