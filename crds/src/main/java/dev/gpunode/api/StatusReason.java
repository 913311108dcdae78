package dev.gpunode.api;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;

/** A reason with a message that names the node, the cause and the remedy. */
public record StatusReason(
        @Required @JsonPropertyDescription("A stable name for the cause.")
        Reason reason,

        @Required @JsonPropertyDescription("The node, the cause and the remedy.")
        String message) {

    private static final int LONGEST_MESSAGE = 4096;

    public StatusReason {
        message = Messages.clip(message, LONGEST_MESSAGE);
    }
}
