package dev.gpunode.cli.text;

import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import org.jspecify.annotations.Nullable;

/** Formats ages in the style of kubectl. */
public final class Ages {
    private Ages() {}

    /** A time that is ahead of the local clock has the age 0s. */
    public static String of(@Nullable Instant since, Instant now) {
        if (since == null) {
            return "-";
        }
        var age = since.isAfter(now) ? Duration.ZERO : Duration.between(since, now);
        if (age.toMinutes() < 2) {
            return age.toSeconds() + "s";
        }
        if (age.toHours() < 3) {
            return age.toMinutes() + "m";
        }
        return age.toDays() < 2 ? age.toHours() + "h" : age.toDays() + "d";
    }

    /** Returns a text such as "2030-01-01T08:00:00Z (5m ago)". */
    public static String dated(Instant time, Instant now) {
        return time.truncatedTo(ChronoUnit.SECONDS) + " (" + of(time, now) + " ago)";
    }
}
