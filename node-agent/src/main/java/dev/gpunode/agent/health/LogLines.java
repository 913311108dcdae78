package dev.gpunode.agent.health;

import dev.gpunode.api.Messages;
import dev.gpunode.core.health.KernelFindings;
import dev.gpunode.core.health.KernelLogParser;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Splits the bytes of the kernel log into lines for the parser, and notifies a listener of new findings. Thread-safe. */
final class LogLines {
    private static final Logger LOG = LoggerFactory.getLogger(LogLines.class);

    /** After an announcement, further findings wait this long. Each one makes the agent read the whole host. */
    private static final long QUIET_MILLIS = 250;

    /** One more than the limit, so that the parser sees that a line is too long. */
    private final byte[] line = new byte[KernelLogParser.MAX_RECORD_LENGTH + 1];

    private final AtomicBoolean quiet = new AtomicBoolean();
    private final AtomicBoolean unannounced = new AtomicBoolean();
    private volatile Runnable onFinding = () -> {};
    private KernelLogParser parser = new KernelLogParser();
    private int length;
    private @Nullable String problem;

    void announceTo(Runnable listener) {
        onFinding = listener;
    }

    synchronized void add(byte[] bytes, int count) {
        for (int i = 0; i < count; i++) {
            if (bytes[i] == '\n') {
                if (parser.accept(new String(line, 0, length, StandardCharsets.ISO_8859_1))) {
                    unannounced.set(true);
                    announce();
                }
                length = 0;
            } else if (length < line.length) {
                line[length++] = bytes[i];
            }
        }
    }

    /** Counts records that the kernel has overwritten before they were read. */
    synchronized void skip() {
        parser.skip();
    }

    /** Forgets the log of an earlier boot. */
    synchronized void restart() {
        parser = new KernelLogParser();
        length = 0;
    }

    synchronized void opened() {
        problem = null;
    }

    synchronized void failed(IOException cause) {
        var message = "The agent cannot read the host's /" + KernelLogDevice.PATH + " ("
                + Messages.clip(cause.toString(), 200)
                + "). Check that the file exists and that the agent's pod is privileged.";
        if (problem == null) {
            LOG.warn("{}", message);
        }
        problem = message;
    }

    synchronized KernelFindings findings() {
        return parser.findings().withProblem(problem);
    }

    private void announce() {
        if (unannounced.get() && quiet.compareAndSet(false, true)) {
            unannounced.set(false);
            onFinding.run();
            CompletableFuture.delayedExecutor(QUIET_MILLIS, TimeUnit.MILLISECONDS, Runnable::run)
                    .execute(() -> {
                        quiet.set(false);
                        announce();
                    });
        }
    }
}
