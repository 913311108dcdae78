package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.Messages;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.regex.Pattern;

/** A duration as Kubernetes spells it, such as {@code 90s} or {@code 1h30m}. */
public record Timespan(long seconds) {
    /** The durations that a policy may have. The pattern is valid both in Java and in RE2. */
    public static final String SYNTAX = "^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$";

    public static final String EXPECTED = "must be a duration of at least one second, such as 90s, 20m or 1h30m";

    private static final Pattern IN_POLICY = Pattern.compile(SYNTAX);
    private static final Pattern PART = Pattern.compile("([0-9]{1,5}(?:[.][0-9]{1,3})?)(ms|[hms])");
    private static final Pattern PARTS = Pattern.compile("(?:" + PART + "){1,4}");

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static Timespan parse(String text) {
        long seconds = hasSyntax(text) ? durationOf(text).orElseThrow().toSeconds() : 0;
        if (seconds < 1) {
            throw new IllegalArgumentException("'" + Messages.clip(text, 40) + "' " + EXPECTED);
        }
        return new Timespan(seconds);
    }

    /** Whether the text matches {@link #SYNTAX}. It may still be shorter than a second. */
    public static boolean hasSyntax(String text) {
        return IN_POLICY.matcher(text).matches();
    }

    /** Parses a duration that may also be zero or have milliseconds. The result is empty if the text is no duration. */
    public static Optional<Duration> durationOf(String text) {
        if (!PARTS.matcher(text).matches()) {
            return Optional.empty();
        }
        var parts = PART.matcher(text).results();
        var millis = parts.mapToLong(part -> Math.round(Double.parseDouble(part.group(1)) * millisIn(part.group(2))));
        return Optional.of(Duration.ofMillis(millis.sum()));
    }

    private static long millisIn(String unit) {
        return switch (unit) {
            case "h" -> 3_600_000;
            case "m" -> 60_000;
            case "s" -> 1000;
            default -> 1;
        };
    }

    public Instant after(Instant start) {
        return start.plusSeconds(seconds);
    }

    /** The hours are limited to five digits, so that the result can always be parsed again. */
    @JsonValue
    @Override
    public String toString() {
        return part(Math.min(seconds / 3600, 99_999), "h") + part(seconds / 60 % 60, "m") + part(seconds % 60, "s");
    }

    private static String part(long amount, String unit) {
        return amount == 0 ? "" : amount + unit;
    }
}
