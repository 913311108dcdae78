package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A summary of a policy's stored revisions. */
public record RolloutMemory(
        @Required @JsonPropertyDescription("The namespace of the ControllerRevisions that hold the policy's revisions.")
        String namespace,

        @Required
        @JsonPropertyDescription(
                "A hash of what the hosts are asked to do. The selector, the priority, tolerations, pull secrets and startupTaint are not part of it.")
        String target,

        @JsonPropertyDescription("The nodes on which that target failed, including deleted nodes.")
        List<String> failedOn,

        @JsonPropertyDescription(
                "The revision that new nodes get while the current one is unapproved, suspended or halted.")
        @Nullable
        String lastGoodRevision) {

    public RolloutMemory {
        failedOn = Objects.requireNonNullElse(failedOn, List.of());
    }
}
