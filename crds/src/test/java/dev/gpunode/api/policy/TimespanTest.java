package dev.gpunode.api.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TimespanTest {
    @ParameterizedTest
    @CsvSource({"90s,1m30s", "1h30m,1h30m", "1.5h,1h30m", "20m,20m"})
    void normalisesDurations(String written, String stored) {
        assertThat(Timespan.parse(written)).hasToString(stored);
    }

    @ParameterizedTest
    @ValueSource(strings = {"30", "0s", "-5m", "1d", "5 minutes", "0.5s"})
    void refusesBadDurations(String text) {
        assertThatThrownBy(() -> Timespan.parse(text)).hasMessageContaining("such as 90s");
    }

    @ParameterizedTest
    @CsvSource({"500ms, PT0.5S", "0s, PT0S", "1.5m, PT90S", "1h2m3s4ms, PT1H2M3.004S", "5,", "-1s,", "1d,"})
    void durationOfAlsoReadsZeroAndMilliseconds(String text, Duration expected) {
        assertThat(Timespan.durationOf(text)).isEqualTo(Optional.ofNullable(expected));
    }
}
