package dev.gpunode.cli.text;

import dev.gpunode.api.Reason;

/** A piece of a line. Control characters are dropped: messages quote process names, which must not steer a terminal. */
public record StyledText(String text, Tone tone) {
    public enum Tone {
        PLAIN(""),
        STRONG("1"),
        GOOD("32"),
        WAITING("33"),
        BAD("31");

        private final String code;

        Tone(String code) {
            this.code = code;
        }
    }

    public StyledText {
        text = text.replaceAll("\\p{Cc}", " ");
    }

    public static StyledText plain(String text) {
        return new StyledText(text, Tone.PLAIN);
    }

    public static StyledText strong(String text) {
        return new StyledText(text, Tone.STRONG);
    }

    public static StyledText of(Reason reason) {
        return of(reason, reason.toString());
    }

    /** The text, in the reason's colour. */
    public static StyledText of(Reason reason, String text) {
        return new StyledText(
                text,
                switch (reason) {
                    case CONVERGED -> Tone.GOOD;
                    case NO_POLICY -> Tone.PLAIN;
                    default -> reason.needsAdmin() ? Tone.BAD : Tone.WAITING;
                });
    }

    String render(boolean colour) {
        return colour && tone != Tone.PLAIN ? "\033[" + tone.code + "m" + text + "\033[0m" : text;
    }
}
