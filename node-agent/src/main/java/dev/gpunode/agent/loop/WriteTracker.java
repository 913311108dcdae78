package dev.gpunode.agent.loop;

import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.plan.HostWrite;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Follows this process's host writes. Losing what it knows costs at most one repeated attempt. */
final class WriteTracker {
    private static final Logger LOG = LoggerFactory.getLogger(WriteTracker.class);

    private final HostWriter writer;
    private final Runnable onFinish;
    private final Map<HostWrite, Writes.Result> tried = new HashMap<>();
    private @Nullable Running running;
    private @Nullable Instant unloadingSince;
    private List<String> round = List.of();

    private record Running(HostWrite write, Instant since, CompletableFuture<Writes.Result> result) {}

    WriteTracker(HostWriter writer, Runnable onFinish) {
        this.writer = writer;
        this.onFinish = onFinish;
    }

    void start(HostWrite write, Instant now) {
        LOG.info("Host: {}", write.describe());
        var result = writer.start(write);
        running = new Running(write, now, result);
        wakeWhenDone(result);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failure surfaces in observe.
    private void wakeWhenDone(CompletableFuture<?> result) {
        result.whenComplete((done, problem) -> onFinish.run());
    }

    /** Must be called before the host is read, so that the reading includes every write that counts as finished. */
    Writes.@Nullable InFlight inFlight() throws InterruptedException {
        var own = running;
        if (own != null && !own.result.isDone()) {
            return new Writes.InFlight(own.write.describe(), own.since);
        }
        if (own != null) {
            running = null;
            var result = own.result.join();
            tried.put(own.write, result);
            if (result.error() != null) {
                LOG.warn("Could not {}: {}", own.write.describe(), result.error());
            }
        }
        return writer.inherited().orElse(null);
    }

    /** The writes made since the journal last changed, or a driver container last started and so made new work. */
    Map<HostWrite, Writes.Result> tried(NodeView node, Host host) {
        var now = List.of(
                node.annotations().getOrDefault(WellKnownKeys.JOURNAL, ""),
                String.valueOf(host.container().started()));
        if (!now.equals(round)) {
            tried.clear();
            round = now;
        }
        return Map.copyOf(tried);
    }

    @Nullable
    Instant unloadingSince(Host host, Instant now) {
        unloadingSince = host.unloadingModules().isEmpty() ? null : Objects.requireNonNullElse(unloadingSince, now);
        return unloadingSince;
    }

    /** True while a write that has only just begun is running, and will most likely end by itself at once. */
    boolean isBrieflyBusy(Instant now) {
        var own = running;
        return own != null && !own.result.isDone() && now.isBefore(own.since.plusSeconds(3));
    }
}
