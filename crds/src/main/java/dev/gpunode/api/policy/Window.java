package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.time.DayOfWeek;
import java.time.Instant;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.zone.ZoneRulesProvider;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** A recurring period in which transitions may start. It opens at a local time, and its duration is elapsed time. If daylight saving time skips the start, the window opens that much later. If the start occurs twice, it opens at the first. */
public record Window(
        @Size(min = 1, max = 7)
        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @JsonPropertyDescription("The days on which the window opens. If it is unset, the window opens every day.")
        List<Day> days,

        @Required @JsonPropertyDescription("The time of day at which the window opens, such as \"02:00\".")
        String start,

        @Required @JsonPropertyDescription("How long the window stays open, such as 4h. It may extend past midnight.")
        Timespan duration,

        @Default("UTC") @JsonPropertyDescription("The IANA time zone of the start time, such as Europe/Berlin.")
        String timeZone) {

    public static final String START_SYNTAX = "^([01]?[0-9]|2[0-3]):[0-5][0-9]$";
    public static final String ZONE_SYNTAX = "^(UTC|[A-Z][A-Za-z]+(/[A-Za-z0-9_+-]+){1,2})$";

    private static final int WEEK = 7;

    public enum Day {
        @JsonProperty("Mon")
        MONDAY,
        @JsonProperty("Tue")
        TUESDAY,
        @JsonProperty("Wed")
        WEDNESDAY,
        @JsonProperty("Thu")
        THURSDAY,
        @JsonProperty("Fri")
        FRIDAY,
        @JsonProperty("Sat")
        SATURDAY,
        @JsonProperty("Sun")
        SUNDAY
    }

    public Window {
        days = Objects.requireNonNullElse(days, List.of());
    }

    /** The API server's time zone database may be newer than this JVM's. A window in an unknown zone never opens. */
    public boolean hasKnownZone() {
        return ZoneRulesProvider.getAvailableZoneIds().contains(timeZone);
    }

    public boolean isOpen(Instant now) {
        return openings(now).anyMatch(opens -> !now.isBefore(opens) && now.isBefore(duration.after(opens)));
    }

    public Optional<Instant> nextOpening(Instant now) {
        return openings(now).filter(now::isBefore).findFirst();
    }

    /** Returns the openings from a week before to a week after, in order. */
    private Stream<Instant> openings(Instant now) {
        if (!hasKnownZone()) {
            return Stream.empty();
        }
        var zone = ZoneId.of(timeZone);
        var today = now.atZone(zone).toLocalDate();
        var time = LocalTime.parse(start.length() < "00:00".length() ? "0" + start : start);
        return today.minusDays(WEEK + 1)
                .datesUntil(today.plusDays(WEEK + 1))
                .filter(date -> days.isEmpty()
                        || days.stream().anyMatch(day -> DayOfWeek.valueOf(day.name()) == date.getDayOfWeek()))
                .map(date -> ZonedDateTime.of(date, time, zone).toInstant());
    }
}
