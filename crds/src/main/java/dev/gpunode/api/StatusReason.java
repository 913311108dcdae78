package dev.gpunode.api;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** A reason, with a message for an admin. Programs read the reason and the remedies. They never search the message. */
public record StatusReason(
        @Required @JsonPropertyDescription("A stable name for the cause.")
        Reason reason,

        @Required @Identity @JsonPropertyDescription("A description of the node, the cause and the remedy.")
        String message,

        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @JsonPropertyDescription("The remedies that the message describes, in a form that programs can read.")
        List<Remedy> remedies) {

    private static final int MAX_MESSAGE_LENGTH = 4096;

    public StatusReason {
        message = Messages.clip(message, MAX_MESSAGE_LENGTH);
        remedies = Objects.requireNonNullElse(remedies, List.of());
    }

    public static StatusReason of(Reason reason, String message, Remedy... remedies) {
        return new StatusReason(reason, message, List.of(remedies));
    }

    public StatusReason with(Remedy remedy) {
        var all = Stream.concat(remedies.stream(), Stream.of(remedy));
        return new StatusReason(reason, message, all.toList());
    }
}
