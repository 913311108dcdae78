package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Permission for one transition. It holds a slot of its policy's budget. */
public record Grant(
        @Required @JsonPropertyDescription("Unique; also the value of the node's taint.")
        String id,

        @Required @JsonPropertyDescription("The policy whose budget is spent.")
        String policy,

        @Required @JsonPropertyDescription("The revision and GPUs that it is good for.")
        DisruptionRequest scope,

        @Required
        @JsonPropertyDescription(
                "When it is withdrawn unless cleared; once cleared, unless the agent has opened its journal.")
        Instant drainDeadline,

        @Required @JsonPropertyDescription("True once the tainted node had no GPU pod or VM left.")
        boolean cleared,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription("Only on a node with no policy: the uids of the pods that may be evicted.")
        @Nullable
        List<String> evictable) {

    // SHIM: use Grant.issue, or TestApi.grant
    public Grant(String id, String policy, DisruptionRequest scope, Instant drainDeadline, boolean cleared) {
        this(id, policy, scope, drainDeadline, cleared, null);
    }

    public boolean covers(DisruptionRequest request) {
        return scope.revision().equals(request.revision()) && scope.gpus().containsAll(request.gpus());
    }

    public Grant asCleared(Instant beginBy) {
        return new Grant(id, policy, scope, beginBy, true, evictable);
    }

    /** Returns a new grant, for a node that has yet to be drained. */
    public static Grant issue(String id, String policy, DisruptionRequest scope, Instant drainDeadline) {
        return new Grant(id, policy, scope, drainDeadline, false, null);
    }

    /** Returns whether a transition has already used this grant. */
    public boolean isUsedIn(List<PastTransition> history) {
        return history.stream().anyMatch(past -> id.equals(past.grant()));
    }
}
