package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.Messages;
import java.time.Instant;
import java.util.regex.Pattern;

/** A duration as Kubernetes spells it: {@code 90s}, {@code 1h30m}. */
public record Timespan(long seconds) {
    /** Valid both in Java and in RE2. */
    public static final String SYNTAX = "^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$";

    public static final String EXPECTED = "must be a duration of at least one second, such as 90s, 20m or 1h30m";

    private static final Pattern WHOLE = Pattern.compile(SYNTAX);
    private static final Pattern PART = Pattern.compile("([0-9.]+)([hms])");

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static Timespan parse(String text) {
        long millis = !WHOLE.matcher(text).matches()
                ? 0
                : PART.matcher(text)
                        .results()
                        .mapToLong(part -> Math.round(Double.parseDouble(part.group(1)) * millisIn(part.group(2))))
                        .sum();
        if (millis < 1000) {
            throw new IllegalArgumentException("'" + Messages.clip(text, 40) + "' " + EXPECTED);
        }
        return new Timespan(millis / 1000);
    }

    private static long millisIn(String unit) {
        return switch (unit) {
            case "h" -> 3_600_000;
            case "m" -> 60_000;
            default -> 1000;
        };
    }

    public Instant after(Instant start) {
        return start.plusSeconds(seconds);
    }

    /** Capped, so that whatever was parsed can be parsed again. */
    @JsonValue
    @Override
    public String toString() {
        return part(Math.min(seconds / 3600, 99_999), "h") + part(seconds / 60 % 60, "m") + part(seconds % 60, "s");
    }

    private static String part(long amount, String unit) {
        return amount == 0 ? "" : amount + unit;
    }
}
