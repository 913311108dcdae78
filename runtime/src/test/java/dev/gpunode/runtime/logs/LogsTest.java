package dev.gpunode.runtime.logs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.LoggingEvent;
import ch.qos.logback.classic.util.LogbackMDCAdapter;
import ch.qos.logback.core.encoder.Encoder;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.Map;
import org.junit.jupiter.api.Test;

class LogsTest {
    private static LoggingEvent event(Throwable problem, Object argument) {
        var logs = new LoggerContext();
        logs.setMDCAdapter(new LogbackMDCAdapter());
        var logger = logs.getLogger("dev.gpunode.Loop");
        var event = new LoggingEvent("", logger, Level.WARN, "Cannot {}", problem, new Object[] {argument});
        event.setInstant(Instant.EPOCH);
        return event;
    }

    private static String encode(Encoder<ILoggingEvent> encoder, LoggingEvent event) {
        encoder.setContext(new LoggerContext());
        encoder.start();
        return new String(encoder.encode(event), StandardCharsets.UTF_8);
    }

    @Test
    void aJsonEntryIsOneLineWhateverItHolds() throws IOException {
        var awkward = "read \"C:\\é\"\n\0";

        var line = encode(LogSetup.jsonEncoder(), event(new IOException("gone"), awkward));

        assertThat(line).endsWith("\n").hasLineCount(1);
        var entry = new ObjectMapper().readTree(line);
        assertThat(entry.get("time").asText()).isEqualTo("1970-01-01T00:00:00.000Z");
        assertThat(entry.fieldNames())
                .toIterable()
                .containsExactlyInAnyOrder("time", "level", "logger", "message", "exception");
        assertThat(entry.get("logger").asText()).isEqualTo("Loop");
        assertThat(entry.get("level").asText()).isEqualTo("WARN");
        assertThat(entry.get("message").asText()).isEqualTo("Cannot " + awkward);
        assertThat(entry.get("exception").asText()).contains("IOException: gone", "LogsTest");
    }

    @Test
    void aTextEntryHasTheSameParts() {
        assertThat(encode(LogSetup.textEncoder(), event(null, "bind")))
                .isEqualTo("1970-01-01T00:00:00.000Z WARN  Loop: Cannot bind\n");
    }

    @Test
    void onlySettingsThatDifferFromTheDefaultArePassedOn() {
        assertThat(LogSettings.of(Map.of("GPUNODE_LOG_FORMAT", "JSON", "GPUNODE_LOG_LEVEL", ""))
                        .environment())
                .isEqualTo(Map.of("GPUNODE_LOG_FORMAT", "json"));
    }

    @Test
    void anUnknownSettingIsRefusedWithTheChoices() {
        assertThatThrownBy(LogSettings.of(Map.of("GPUNODE_LOG_FORMAT", "xml"))::requireValid)
                .isInstanceOf(BadInputException.class)
                .hasMessage("GPUNODE_LOG_FORMAT is 'xml'; set it to one of text, json");
    }
}
