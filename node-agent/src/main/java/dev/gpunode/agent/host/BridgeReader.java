package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.nvidia.NvSwitch;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * Distinguishes the ConnectX functions that manage NVSwitches from ordinary network cards, which have the same IDs. Only their
 * Vital Product Data differs. The firmware returns that data slowly, or not at all. So each function is read once, on its own
 * thread, and the agent waits only a short time for it.
 */
final class BridgeReader {
    static final Duration RETRY_AFTER = Duration.ofMinutes(1);

    /** PCI_VPD_MAX_SIZE in Linux. */
    private static final int MAX_VPD_SIZE = 0x8000;

    /** The functions of the bridges, and the functions whose data could not be read. */
    record Found(List<PciAddress> bridges, List<PciAddress> unread) {}

    private record Reading(CompletableFuture<Boolean> marked, long startedAt) {}

    private final HostFiles files;
    private final Duration timeout;
    private final LongSupplier nanoTime;
    private final Map<PciAddress, Reading> readings = new HashMap<>();

    BridgeReader(HostFiles files, Duration timeout, LongSupplier nanoTime) {
        this.files = files;
        this.timeout = timeout;
        this.nanoTime = nanoTime;
    }

    Found among(List<PciAddress> connectX) {
        long now = nanoTime.getAsLong();
        readings.keySet().retainAll(connectX);
        readings.values()
                .removeIf(it -> it.marked.isCompletedExceptionally() && now - it.startedAt >= RETRY_AFTER.toNanos());
        var started = connectX.stream()
                .filter(address -> !readings.containsKey(address))
                .map(address -> start(address, now));
        CompletableFuture.allOf(started.toArray(CompletableFuture<?>[]::new))
                .handle((nothing, failure) -> true)
                .completeOnTimeout(false, timeout.toMillis(), TimeUnit.MILLISECONDS)
                .join();
        var unread = new ArrayList<>(connectX);
        var bridges = new TreeSet<PciAddress>();
        readings.forEach((address, reading) -> {
            if (reading.marked.isDone() && !reading.marked.isCompletedExceptionally()) {
                unread.remove(address);
                // Only some functions of a bridge have the mark.
                if (reading.marked.join()) {
                    connectX.stream().filter(address::sharesSlotWith).forEach(bridges::add);
                }
            }
        });
        unread.removeAll(bridges);
        return new Found(List.copyOf(bridges), unread);
    }

    private CompletableFuture<Boolean> start(PciAddress address, long now) {
        var marked = CompletableFuture.supplyAsync(() -> isMarked(address), BridgeReader::inBackground);
        readings.put(address, new Reading(marked, now));
        return marked;
    }

    /** A function without Vital Product Data has no such file. */
    private boolean isMarked(PciAddress address) {
        var data = files.head(Sysfs.attribute(address, "vpd"), MAX_VPD_SIZE).orElse(new byte[0]);
        return new String(data, StandardCharsets.ISO_8859_1).contains(NvSwitch.BRIDGE_MARK);
    }

    /** Runs a read that may block forever, on a thread that does not keep the agent from exiting. */
    static void inBackground(Runnable reading) {
        var thread = new Thread(reading, "host-reader");
        thread.setDaemon(true);
        thread.start();
    }
}
