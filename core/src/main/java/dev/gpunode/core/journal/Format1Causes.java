package dev.gpunode.core.journal;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.CanonicalJson;
import java.util.regex.Pattern;

/**
 * Migrates the causes that stored format 1 kept as text. No other code may search a message. The patterns quote what that format's
 * releases wrote, so they must not follow later changes of wording.
 */
public final class Format1Causes {
    private static final String ROLLBACK = "; the rollback ";
    private static final String UNCHANGED = ". The host is unchanged.";
    private static final Pattern FAILURE_FRAME = Pattern.compile(
            "^The change to revision \\S+ on node \\S+ |\\. The host (is unchanged|was put back as it was|may be half changed)\\.$");

    private Format1Causes() {}

    static void migrateProgress(JsonNode progress) {
        if (progress instanceof ObjectNode json && json.path("rollbackCause").isTextual()) {
            json.set("cause", cause("The change ", json.remove("rollbackCause").asText()));
        }
    }

    /** Splits the message of a failure into its cause, the cause of a failed rollback, and the state of the host. */
    public static void migrateFailure(JsonNode failure) {
        if (!(failure instanceof ObjectNode json)
                || !json.path("message").isTextual()
                || !json.path("halfChanged").isBoolean()) {
            throw new IllegalArgumentException("a failure lacks its message or halfChanged");
        }
        var message = json.remove("message").asText();
        var hostState = message.endsWith(UNCHANGED) ? "UNCHANGED" : "ROLLED_BACK";
        json.put("hostState", json.remove("halfChanged").asBoolean() ? "HALF_CHANGED" : hostState);
        var parts = FAILURE_FRAME.matcher(message).replaceAll("").split(ROLLBACK, 2);
        json.set("cause", cause(parts[0].startsWith("The ") ? "" : "The change ", parts[0]));
        if (parts.length > 1) {
            json.set("rollbackError", cause("The rollback ", parts[1]));
        }
    }

    /** Turns the cause of a past transition into sentences. The cause of an abandoned one has always been a sentence. */
    public static void migratePastTransition(JsonNode past) {
        if (past instanceof ObjectNode json
                && json.path("cause").isTextual()
                && !json.path("outcome").asText().equals("Abandoned")) {
            var parts = json.path("cause").asText().split(ROLLBACK, 2);
            var rollback = parts.length > 1 ? Cause.endSentence(" The rollback " + parts[1]) : "";
            json.put("cause", Cause.endSentence("The change " + parts[0]) + rollback);
        }
    }

    private static JsonNode cause(String subject, String text) {
        return CanonicalJson.tree(Cause.of(kindOf(text), Cause.endSentence(subject + text)));
    }

    private static FailureKind kindOf(String text) {
        if (text.startsWith("was interrupted by 2 reboots")) {
            return FailureKind.REBOOTS;
        }
        if (text.startsWith("does not fit the hardware: ")) {
            return FailureKind.UNSUPPORTED_PROFILE;
        }
        boolean reenabled = text.startsWith("was given up, because a paused label");
        return reenabled ? FailureKind.LABEL_REENABLED : FailureKind.UNCLASSIFIED;
    }
}
