package dev.gpunode.core.history;

import com.fasterxml.jackson.annotation.JsonIgnore;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.stored.StoredFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a revision has fared.
 *
 * @param succeeded a node has changed to it, and then offered its GPUs
 * @param completed every node was Ready at it at one time
 * @param cause why the first of the failed nodes failed
 * @param retry the value of the policy's retry annotation that has been acted on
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

    // SHIM: use the canonical constructor
    public RevisionOutcome(
            boolean succeeded,
            boolean completed,
            List<Failure> failures,
            @Nullable String cause,
            @Nullable String retry) {
        this(succeeded, completed, failures, cause, retry, null);
    }

    RevisionOutcome withRollout(@Nullable Rollout edited) {
        return new RevisionOutcome(succeeded, completed, failures, cause, retry, edited);
    }

    /**
     * A node on which the revision failed.
     *
     * @param transition the one that failed. A node whose history has it is the same host, and is believed when it no longer reports the
     *     failure. Null once the node has been given another target, which makes its agent forget
     * @param retry the node's retry annotation at the time
     */
    public record Failure(
            String node,
            @Nullable String transition,
            @Nullable String retry) {}

    /** A node that fails at a revision which the whole fleet has run says more about that node than about the revision. */
    @JsonIgnore
    public boolean isGood() {
        return completed || (succeeded && failures.isEmpty());
    }

    public List<String> failedOn() {
        return failures.stream().map(Failure::node).toList();
    }
}
