package dev.gpunode.runtime.logs;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.encoder.PatternLayoutEncoder;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.ConsoleAppender;
import ch.qos.logback.core.encoder.Encoder;
import ch.qos.logback.core.spi.ContextAwareBase;
import ch.qos.logback.core.status.NopStatusListener;
import java.nio.charset.StandardCharsets;
import net.logstash.logback.encoder.LogstashEncoder;
import org.slf4j.Logger;

/** Configures Logback, which finds this class as a service. A logback.xml would load an XML parser at every start. */
public final class LogSetup extends ContextAwareBase implements Configurator {
    private static final String TIME = "yyyy-MM-dd'T'HH:mm:ss.SSSX";

    @Override
    public ExecutionStatus configure(LoggerContext logs) {
        var settings = LogSettings.of(System.getenv());
        logs.getStatusManager().add(new NopStatusListener());
        var encoder = settings.isJson() ? jsonEncoder() : textEncoder();
        encoder.setContext(logs);
        encoder.start();
        var appender = new ConsoleAppender<ILoggingEvent>();
        appender.setContext(logs);
        appender.setTarget("System.err");
        appender.setEncoder(encoder);
        appender.start();
        var root = logs.getLogger(Logger.ROOT_LOGGER_NAME);
        root.setLevel(Level.WARN);
        root.addAppender(appender);
        logs.getLogger("dev.gpunode").setLevel(Level.toLevel(settings.level(), Level.INFO));
        logs.getLogger("io.fabric8.kubernetes.client.dsl.internal.VersionUsageUtils")
                .setLevel(Level.ERROR);
        return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
    }

    static Encoder<ILoggingEvent> textEncoder() {
        var encoder = new PatternLayoutEncoder();
        encoder.setPattern("%d{" + TIME + ",UTC} %-5level %logger{0}: %msg%n");
        encoder.setCharset(StandardCharsets.UTF_8);
        return encoder;
    }

    static Encoder<ILoggingEvent> jsonEncoder() {
        var encoder = new LogstashEncoder();
        encoder.setFindAndRegisterJacksonModules(false);
        encoder.setTimestampPattern(TIME);
        encoder.setTimeZone("UTC");
        encoder.setShortenedLoggerNameLength(0);
        var names = encoder.getFieldNames();
        names.setTimestamp("time");
        names.setLogger("logger");
        names.setStackTrace("exception");
        names.setVersion(null);
        names.setLevelValue(null);
        names.setThread(null);
        return encoder;
    }
}
