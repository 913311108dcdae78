package dev.gpunode.agent.health;

import dev.gpunode.agent.host.Smi;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.health.ResetRules;
import dev.gpunode.core.health.SmiFindings;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Decides when nvidia-smi is asked about health, runs the queries in the background, and keeps their answers while they are valid. */
final class SmiPoller {
    /** Each run wakes the GPUs. Nearly everything that it can show is announced by an Xid, which causes a query at once. */
    static final Duration INTERVAL = Duration.ofMinutes(2);

    static final Duration INTERVAL_IN_TROUBLE = Duration.ofSeconds(30);

    /** However many Xids are logged, they cause at most one round in this time. */
    static final Duration INTERVAL_OF_ALARMS = Duration.ofSeconds(10);

    private static final Duration STOP_LIMIT = Smi.EXIT_LIMIT.plusSeconds(1);

    /** The driver and the GPUs that it can be asked about. An answer is valid only as long as they stay the same. */
    private record Driver(
            String bootId,
            @Nullable String version,
            @Nullable String container,
            String root,
            List<PciAddress> gpus) {}

    /** A cancelled task counts as done while its thread still runs, so {@code ended} completes only when the task has returned. */
    private record Running(FutureTask<SmiRound.Result> task, CompletableFuture<Boolean> ended) {}

    private final Smi smi;
    private final Executor executor;
    private final Map<PciAddress, Boolean> nvLinks = new HashMap<>();
    private Runnable onAnswer = () -> {};
    private @Nullable Host host;
    private @Nullable Driver driver;
    private @Nullable Running running;
    private List<String> fields = List.of();
    private SmiFindings findings = SmiFindings.NONE;
    private boolean writing;

    /** Null if no round has ended since the last write or change of the driver. */
    private @Nullable Instant answeredAt;

    private long lastAlarm = -1;
    private long askedAfterAlarm = -1;
    private Instant alarmAskedAt = Instant.EPOCH;

    SmiPoller(Smi smi, Executor executor) {
        this.smi = smi;
        this.executor = executor;
    }

    void watch(Runnable listener) {
        onAnswer = listener;
    }

    /** Records a reading of the host, and collects the answers that have arrived. It starts no query. */
    void update(Host seen, boolean writeInFlight, long alarm, Instant now) {
        var current = driverOf(seen);
        if (!Objects.equals(current, driver)) {
            forget();
            fields = List.of();
            nvLinks.clear();
        } else if (writeInFlight
                || (host != null && host.fabric().manager() != seen.fabric().manager())) {
            forget();
        }
        host = seen;
        driver = current;
        writing = writeInFlight;
        lastAlarm = alarm;
        collect(now);
    }

    /** Starts a round if one is due. Returns true if it has ended already, and has changed something. */
    boolean ask(Instant now) {
        if (driver == null || host == null || writing || running != null || !isDue(now)) {
            return false;
        }
        if (lastAlarm != askedAfterAlarm) {
            askedAfterAlarm = lastAlarm;
            alarmAskedAt = now;
        }
        var task = new FutureTask<>(new SmiRound(smi, driver.root, driver.gpus, fields, unknownLinks(host)));
        var ended = new CompletableFuture<Boolean>();
        var listener = onAnswer;
        running = new Running(task, ended);
        executor.execute(() -> {
            task.run();
            ended.complete(true);
            listener.run();
        });
        var before = findings;
        boolean awaited = isAwaited();
        return collect(now) && (awaited || !findings.equals(before));
    }

    /** Drops the answers, and ends the round that is running. It waits only until that nvidia-smi has been killed. */
    void forget() {
        if (running != null) {
            running.task.cancel(true);
            running.ended
                    .completeOnTimeout(false, STOP_LIMIT.toMillis(), TimeUnit.MILLISECONDS)
                    .join();
            running = null;
        }
        findings = SmiFindings.NONE;
        answeredAt = null;
    }

    SmiFindings findings() {
        return findings;
    }

    /** Whether each GPU has an active NVLink. No write changes that, so it is kept until the driver changes. */
    Map<PciAddress, Boolean> nvLinks() {
        return Map.copyOf(nvLinks);
    }

    /** Whether there is a driver to ask, and no round has ended since the last write or change of the driver. */
    boolean isAwaited() {
        return driver != null && answeredAt == null;
    }

    boolean isRunning() {
        return running != null && !running.task.isDone();
    }

    /** A clock that is set back does not delay a round. */
    private boolean isDue(Instant now) {
        return answeredAt == null
                || hasPassed(findings.showsTrouble() ? INTERVAL_IN_TROUBLE : INTERVAL, answeredAt, now)
                || (lastAlarm != askedAfterAlarm && hasPassed(INTERVAL_OF_ALARMS, alarmAskedAt, now));
    }

    static boolean hasPassed(Duration time, Instant since, Instant now) {
        return Duration.between(since, now).abs().compareTo(time) >= 0;
    }

    private boolean collect(Instant now) {
        if (running == null || host == null || !running.task.isDone()) {
            return false;
        }
        var task = running.task;
        running = null;
        answeredAt = now;
        try {
            var result = task.get();
            fields = result.fields();
            nvLinks.putAll(result.nvLinks());
            findings = findings.next(result.answers(), host.fabric().manager(), now);
            return true;
        } catch (ExecutionException | InterruptedException e) {
            throw new IllegalStateException("a query of nvidia-smi failed unexpectedly: " + e.getCause(), e);
        }
    }

    private List<PciAddress> unknownLinks(Host seen) {
        return PciFunction.addresses(seen.select(gpu -> gpu.isGpu()
                && !nvLinks.containsKey(gpu.address())
                && ResetRules.dependsOnLinks(gpu, seen)
                && seen.toolsFor(gpu).isPresent()));
    }

    private static @Nullable Driver driverOf(Host host) {
        var usable = host.select(gpu -> gpu.isGpu() && host.toolsFor(gpu).isPresent());
        return usable.isEmpty()
                ? null
                : new Driver(
                        host.bootId(),
                        host.driverVersion(),
                        host.container().started(),
                        host.toolsFor(usable.get(0)).orElseThrow(),
                        PciFunction.addresses(usable));
    }
}
