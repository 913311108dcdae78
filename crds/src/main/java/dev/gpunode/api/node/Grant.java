package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The permission for one transition. It uses one slot of its policy's budget. */
public record Grant(
        @Required @Identity @JsonPropertyDescription("A unique ID, which is also the value of the node's taint.")
        String id,

        @Required @JsonPropertyDescription("The policy whose budget the grant uses.")
        String policy,

        @Required @JsonPropertyDescription("The revision and the GPUs that the grant covers.")
        DisruptionRequest scope,

        @Required
        @JsonPropertyDescription(
                "The time at which the grant is withdrawn if the node has not been drained. After the drain, it is the time by which the agent must open its journal.")
        Instant drainDeadline,

        @Required @JsonPropertyDescription("True if the node is tainted and no pod or VM uses the GPUs any more.")
        boolean cleared,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The UIDs of the pods that may be evicted. It is set only on a node that has no policy.")
        @Nullable
        List<String> evictable,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "True if the node is the canary of a revision that has a soak. A fault during the soak then fails the revision.")
        @Nullable
        Boolean canary) {

    public boolean covers(DisruptionRequest request) {
        return scope.revision().equals(request.revision())
                && scope.purpose() == request.purpose()
                && scope.gpus().containsAll(request.gpus());
    }

    /** The cleared grant covers only the GPUs that were drained, which may be fewer than it was issued for. */
    public Grant asCleared(DisruptionRequest drained, Instant beginBy) {
        return new Grant(id, policy, drained, beginBy, true, evictable, canary);
    }

    public Grant forCanary() {
        return new Grant(id, policy, scope, drainDeadline, cleared, evictable, true);
    }

    /** Returns a new grant, for a node that has yet to be drained. */
    public static Grant issue(String id, String policy, DisruptionRequest scope, Instant drainDeadline) {
        return new Grant(id, policy, scope, drainDeadline, false, null, null);
    }

    /** Returns whether a transition has already used this grant. */
    public boolean isUsedIn(List<PastTransition> history) {
        return history.stream().anyMatch(past -> id.equals(past.grant()));
    }
}
