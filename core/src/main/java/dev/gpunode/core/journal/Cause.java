package dev.gpunode.core.journal;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import java.util.List;
import java.util.Objects;

/**
 * Why a transition or its rollback failed. Programs read the kind and the remedies, and never the message.
 *
 * @param message one or more whole sentences
 */
public record Cause(
        FailureKind kind,
        String message,
        @JsonInclude(JsonInclude.Include.NON_EMPTY) List<Remedy> remedies) {

    public Cause {
        remedies = Objects.requireNonNullElse(remedies, List.of());
    }

    public static Cause of(FailureKind kind, String message, Remedy... remedies) {
        return new Cause(kind, message, List.of(remedies));
    }

    /** Ends a text with a period, unless it has one. The text may end in the output of another program. */
    public static String endSentence(String text) {
        return text.endsWith(".") ? text : text + ".";
    }

    /** Appends the message and the remedies of what the transition was waiting for. */
    public Cause whileWaitingFor(StatusReason wait) {
        return new Cause(kind, message + " " + wait.message(), wait.remedies());
    }
}
