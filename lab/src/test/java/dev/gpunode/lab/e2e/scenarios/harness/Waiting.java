package dev.gpunode.lab.e2e.scenarios.harness;

import dev.gpunode.lab.process.Wait;
import java.time.Duration;
import java.time.Instant;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

/** Waits for assertions. Limits are generous: a loaded machine may make a test slow, and must not make it fail. */
public final class Waiting {
    private static final Duration LIMIT = Duration.ofSeconds(Long.getLong("gpunode.patience", 120));
    private static final Duration POLL = Duration.ofMillis(150);

    /** Longer than an idle agent's period, so that it looks at its host at least once. */
    private static final Duration WINDOW = Duration.ofSeconds(6);

    private Waiting() {}

    public static void eventually(ThrowingRunnable assertion) {
        eventuallyAfter(Duration.ZERO, assertion);
    }

    /** For what happens only after a fixed timeout of gpunode, which is added to the limit. */
    public static void eventuallyAfter(Duration timeout, ThrowingRunnable assertion) {
        Awaitility.await()
                .pollInSameThread()
                .dontCatchUncaughtExceptions()
                .pollDelay(Duration.ZERO)
                .pollInterval(POLL)
                .atMost(LIMIT.plus(timeout))
                .untilAsserted(assertion);
    }

    /** For what must not happen. Fails as soon as the assertion fails within one idle period of the agent. */
    public static void throughout(Runnable assertion) {
        var end = Instant.now().plus(WINDOW);
        Wait.until(
                () -> {
                    assertion.run();
                    return Instant.now().isAfter(end);
                },
                LIMIT,
                IllegalStateException::new);
    }
}
