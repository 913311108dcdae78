package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.nvidia.NvSwitch;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * Tells the ConnectX functions that manage NVSwitches from ordinary network cards, which have the same ids. Their Vital Product
 * Data is binary, and the card's firmware gives it out a few bytes at a time, or not at all. So each function is read once, on a
 * thread of its own, and the agent waits only a short time for it.
 */
final class BridgeReader {
    static final Duration RETRY_AFTER = Duration.ofMinutes(1);

    /** PCI_VPD_MAX_SIZE in Linux. */
    private static final int LONGEST = 0x8000;

    /** The functions of each bridge, and those of which it is not known. */
    record Found(List<PciAddress> bridges, List<PciAddress> unread) {}

    private record Reading(CompletableFuture<Boolean> marked, long startedAt) {
        boolean hasAnswer() {
            return marked.isDone() && !marked.isCompletedExceptionally();
        }
    }

    private final HostFiles files;
    private final Duration patience;
    private final LongSupplier nanoTime;
    private final Map<PciAddress, Reading> readings = new HashMap<>();

    BridgeReader(HostFiles files, Duration patience, LongSupplier nanoTime) {
        this.files = files;
        this.patience = patience;
        this.nanoTime = nanoTime;
    }

    Found among(List<PciAddress> connectX) {
        long now = nanoTime.getAsLong();
        readings.keySet().retainAll(connectX);
        readings.values()
                .removeIf(r -> r.marked.isCompletedExceptionally() && now - r.startedAt >= RETRY_AFTER.toNanos());
        var started = new ArrayList<CompletableFuture<Boolean>>();
        for (var address :
                connectX.stream().filter(known -> !readings.containsKey(known)).toList()) {
            var marked = CompletableFuture.supplyAsync(() -> isMarked(address), BridgeReader::inBackground);
            readings.put(address, new Reading(marked, now));
            started.add(marked);
        }
        CompletableFuture.allOf(started.toArray(CompletableFuture<?>[]::new))
                .handle((nothing, failure) -> true)
                .completeOnTimeout(false, patience.toMillis(), TimeUnit.MILLISECONDS)
                .join();
        var answers = new HashMap<PciAddress, Boolean>();
        readings.forEach((address, reading) -> {
            if (reading.hasAnswer()) {
                answers.put(address, reading.marked.join());
            }
        });
        // Only some of a bridge's functions have the mark.
        var marked = connectX.stream()
                .filter(address -> answers.getOrDefault(address, false))
                .toList();
        var bridges = connectX.stream()
                .filter(address -> marked.stream().anyMatch(address::sharesSlotWith))
                .toList();
        return new Found(
                bridges,
                connectX.stream()
                        .filter(a -> !answers.containsKey(a) && !bridges.contains(a))
                        .toList());
    }

    /** A function that has no such data has no such file. */
    private boolean isMarked(PciAddress address) {
        return files.head(PciReader.attribute(address, "vpd"), LONGEST)
                .filter(data -> new String(data, StandardCharsets.ISO_8859_1).contains(NvSwitch.BRIDGE_MARK))
                .isPresent();
    }

    private static void inBackground(Runnable reading) {
        var thread = new Thread(reading, "vpd");
        thread.setDaemon(true);
        thread.start();
    }
}
