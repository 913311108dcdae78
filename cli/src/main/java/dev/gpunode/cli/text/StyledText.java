package dev.gpunode.cli.text;

import dev.gpunode.api.Reason;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A part of a line. Control characters become spaces, so that a process name in a message cannot control the terminal. */
public record StyledText(String text, Style style) {
    public enum Style {
        PLAIN(""),
        BOLD("1"),
        GOOD("32"),
        WAITING("33"),
        BAD("31");

        private final String ansiCode;

        Style(String ansiCode) {
            this.ansiCode = ansiCode;
        }
    }

    public StyledText {
        text = text.replaceAll("\\p{Cc}", " ");
    }

    public static StyledText bold(String text) {
        return new StyledText(text, Style.BOLD);
    }

    /** The text in the color of the reason. */
    public static StyledText of(Reason reason, String text) {
        var notReady = reason.needsAdmin() ? Style.BAD : Style.WAITING;
        return new StyledText(
                text, reason == Reason.CONVERGED ? Style.GOOD : reason == Reason.NO_POLICY ? Style.PLAIN : notReady);
    }

    /** A reason gets its color, null becomes a hyphen, and any other value is plain text. */
    static StyledText from(@Nullable Object value) {
        if (value instanceof Reason reason) {
            return of(reason, reason.toString());
        }
        return value instanceof StyledText styled ? styled : new StyledText(Objects.toString(value, "-"), Style.PLAIN);
    }

    String render(boolean color) {
        return color && style != Style.PLAIN ? "\033[" + style.ansiCode + "m" + text + "\033[0m" : text;
    }
}
