package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.PciFunction;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;

/**
 * Limits the time that one reading of a host spends in nvidia-smi, however many GPUs hang or are slow, so that the agent's
 * liveness probe still passes. Queries that do not fit into one reading continue in a later one.
 */
final class SmiGuard {
    /** No query starts after this. The one that is running may add its own 20 seconds. */
    private static final Duration PER_READING = Duration.ofSeconds(25);

    /** Lets the agent finish its current decision without another query. */
    private static final Duration AFTER_SLOW_READING = Duration.ofSeconds(4);

    private static final Duration AFTER_HANG = Duration.ofMinutes(2);

    private final Smi smi;
    private final LongSupplier nanoTime;
    private final Map<PciAddress, Long> lastTurn = new HashMap<>();
    private final Map<PciAddress, Queries> unfinished = new HashMap<>();
    private long turns;
    private Instant readingStart = Instant.MIN;
    private Duration spent = Duration.ZERO;
    private Instant pausedUntil = Instant.MIN;
    private String whyPaused = "";

    /** The query hung, or was postponed because an earlier one hung or was slow. */
    static final class NoAnswer extends Exception {
        private static final long serialVersionUID = 1;

        final boolean postponed;

        private NoAnswer(String message, boolean postponed) {
            super(message);
            this.postponed = postponed;
        }
    }

    /** The queries about one GPU. Their output is kept until the last one has been answered. */
    final class Queries {
        private final PciAddress gpu;
        private final String driverRoot;
        final SmiReader.Fingerprint fingerprint;
        private final Map<List<String>, String> printed = new HashMap<>();

        private Queries(PciAddress gpu, String driverRoot, SmiReader.Fingerprint fingerprint) {
            this.gpu = gpu;
            this.driverRoot = driverRoot;
            this.fingerprint = fingerprint;
        }

        String run(String... words) throws NoAnswer, InterruptedException {
            var arguments = List.of(words);
            var output = printed.get(arguments);
            if (output == null) {
                output = guarded(gpu, driverRoot, arguments);
                printed.put(arguments, output);
            }
            return output;
        }
    }

    SmiGuard(Smi smi, LongSupplier nanoTime) {
        this.smi = smi;
        this.nanoTime = nanoTime;
    }

    void startReading(Instant now) {
        readingStart = now;
        spent = Duration.ZERO;
    }

    /** The GPU that was asked last comes last, so that a hung or slow GPU does not starve the others. */
    List<PciFunction> inOrder(List<PciFunction> gpus) {
        return gpus.stream()
                .sorted(Comparator.comparing(gpu -> lastTurn.getOrDefault(gpu.address(), 0L)))
                .toList();
    }

    /** Continues where an earlier reading stopped, unless the GPU has changed since. */
    Queries about(PciAddress gpu, String driverRoot, SmiReader.Fingerprint fingerprint) {
        var fresh = new Queries(gpu, driverRoot, fingerprint);
        return unfinished.merge(gpu, fresh, (old, next) -> old.fingerprint.equals(fingerprint) ? old : next);
    }

    void endTurn(PciAddress gpu) {
        lastTurn.put(gpu, ++turns);
        unfinished.remove(gpu);
    }

    void forgetAll() {
        unfinished.clear();
    }

    private String guarded(PciAddress gpu, String driverRoot, List<String> arguments)
            throws NoAnswer, InterruptedException {
        if (readingStart.isBefore(pausedUntil)) {
            throw new NoAnswer(whyPaused, true);
        }
        long before = nanoTime.getAsLong();
        try {
            var output = smi.ask(driverRoot, arguments);
            spent = spent.plusNanos(nanoTime.getAsLong() - before);
            if (spent.compareTo(PER_READING) >= 0) {
                pause(spent.plus(AFTER_SLOW_READING), "nvidia-smi is slow, and has not answered about every GPU yet");
            }
            return output;
        } catch (IOException e) {
            endTurn(gpu);
            pause(AFTER_HANG, e.getMessage() + " when it was asked about GPU " + gpu);
            throw new NoAnswer(whyPaused, false);
        }
    }

    private void pause(Duration time, String why) {
        pausedUntil = readingStart.plus(time);
        whyPaused = why;
    }
}
