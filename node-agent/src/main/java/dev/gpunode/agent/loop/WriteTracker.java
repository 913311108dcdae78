package dev.gpunode.agent.loop;

import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tracks the host writes of this process. If the process restarts, at most one attempt is repeated. */
final class WriteTracker {
    private static final Logger LOG = LoggerFactory.getLogger(WriteTracker.class);

    private final HostWriter writer;
    private final Runnable onFinish;
    private final Map<HostWrite, Writes.Result> tried = new HashMap<>();
    private @Nullable Running running;
    private @Nullable Instant unloadingSince;
    private @Nullable String driverContainer;

    /** The journal under which the last write began. */
    private @Nullable String journal;

    private Writes.@Nullable Result lastReboot;

    private record Running(HostWrite write, Instant since, CompletableFuture<Writes.Result> result) {}

    WriteTracker(HostWriter writer, Runnable onFinish) {
        this.writer = writer;
        this.onFinish = onFinish;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // inFlight throws if the future has failed.
    void start(HostWrite write, NodeView node, Instant now) {
        if (!hasSameJournal(node)) {
            tried.clear();
            journal = node.annotations().get(WellKnownKeys.JOURNAL);
        }
        LOG.info("Host: {}", write.describe());
        var result = writer.start(write);
        running = new Running(write, now, result);

        result.whenComplete((done, problem) -> onFinish.run());
    }

    void reboot() {
        LOG.info("Host: reboot");
        lastReboot = writer.reboot();
        if (lastReboot.error() != null) {
            LOG.warn("Could not reboot: {}", lastReboot.error());
        }
    }

    Writes.@Nullable Result lastReboot() {
        return lastReboot;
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

    /**
     * Returns the finished writes. A write may be tried again when the journal has changed, or when a new driver container
     * has made new work. The Node may come from a stale cache, so its journal alone makes the tracker forget nothing.
     */
    Map<HostWrite, Writes.Result> tried(NodeView node, Host host) {
        if (!Objects.equals(driverContainer, host.container().started())) {
            tried.clear();
            driverContainer = host.container().started();
        }
        return hasSameJournal(node) ? Map.copyOf(tried) : Map.of();
    }

    private boolean hasSameJournal(NodeView node) {
        return Objects.equals(journal, node.annotations().get(WellKnownKeys.JOURNAL));
    }

    @Nullable
    Instant unloadingSince(Host host, Instant now) {
        unloadingSince = host.unloadingModules().isEmpty() ? null : Objects.requireNonNullElse(unloadingSince, now);
        return unloadingSince;
    }

    /** Whether a write is running that began a moment ago. It will most likely end at once, so there is no need to read the host. */
    boolean hasJustStarted(Instant now) {
        var own = running;
        return own != null && !own.result.isDone() && now.isBefore(own.since.plusSeconds(3));
    }
}
