package dev.gpunode.lab.bench;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.local.LabNode;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Transitions of real agents in a fleet of 100, under the real DaemonSet controller and scheduler. */
record TransitionBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of("driverUpgradeSeconds", "transitionWrites");

    private static final int NODES = 100;
    private static final int UPGRADES = 5;
    private static final int PODS_PER_NODE = 7;
    private static final int SWITCHES = 2;

    void run() {
        rig.createMachinesPolicy();
        int switches = figures.wants("transitionWrites") ? SWITCHES : 0;
        int upgrades = figures.wants("driverUpgradeSeconds") ? Math.max(1, UPGRADES / shrink) : 0;
        var real = rig.growTo(switches + upgrades);
        var copies = new Copies(rig.api, real.get(0));
        var beats = Executors.newSingleThreadScheduledExecutor();
        var turn = new AtomicInteger();
        try {
            var names = copies.growTo(Math.max(1, (NODES - real.size()) / shrink));
            // This is often enough that the node lifecycle controller marks no node as unreachable.
            var beating = beats.scheduleAtFixedRate(
                    () -> copies.heartbeat(names.get(turn.getAndIncrement() % names.size())),
                    0,
                    300,
                    TimeUnit.MILLISECONDS);
            rig.awaitQuiet();
            copies.label(names);
            var running = new AtomicInteger();
            rig.await("the copies' pods", () -> running.addAndGet(copies.runPods()) >= PODS_PER_NODE * names.size());
            copies.report(names, copies.originalReport());
            rig.awaitReady(BenchLab.CONTAINERS, real.size() + names.size());
            if (figures.wants("transitionWrites")) {
                figures.put(
                        "transitionWrites",
                        real.stream()
                                .limit(SWITCHES)
                                .mapToInt(this::writesOfSwitch)
                                .max()
                                .orElseThrow());
            }
            if (figures.wants("driverUpgradeSeconds")) {
                figures.put("driverUpgradeSeconds", BenchLab.median(upgrade(upgrades)));
            }
            beating.cancel(false);
        } finally {
            beats.shutdownNow();
        }
    }

    /** Everything counts: refused writes, Events, both policies' statuses, and a DaemonSet that the first node needs. */
    private int writesOfSwitch(LabNode node) {
        rig.awaitQuiet();
        var start = Instant.now();
        rig.move(node, BenchLab.MACHINES);
        rig.awaitQuiet();
        var writes = rig.requestsSince(start).stream()
                .filter(AuditLog.Request::isWrite)
                .sorted(Comparator.comparing(AuditLog.Request::time))
                .toList();
        System.err.println("The " + writes.size() + " writes of " + node.name() + "'s switch:");
        writes.forEach(write -> System.err.println(describe(write, start)));

        return writes.size();
    }

    /** When, who, the verb, the object and the API server's answer. */
    private static String describe(AuditLog.Request write, Instant start) {
        var object = Stream.of(write.resource(), write.name(), write.subresource())
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining("/"));
        return "%6d ms  %-22s %-6s %s  %d%s"
                .formatted(
                        Duration.between(start, write.time()).toMillis(),
                        write.user(),
                        write.verb(),
                        object,
                        write.status(),
                        write.dryRun() ? " (dry run)" : "");
    }

    /** For each real node that has not switched, the seconds from its grant until it is untainted and runs the new driver, which frees its slot. */
    private Collection<Double> upgrade(int nodes) {
        rig.awaitQuiet();
        var granted = new ConcurrentHashMap<String, Instant>();
        var seconds = new ConcurrentHashMap<String, Double>();
        var watch = rig.lab.client().resources(GpuNode.class).watch(new Watcher<>() {
            @Override
            public void eventReceived(Action action, GpuNode node) {
                var report = node.getStatus().report();
                var since = granted.get(node.name());
                if (node.getSpec().grant() != null) {
                    granted.putIfAbsent(node.name(), Instant.now());
                } else if (since != null
                        && report != null
                        && report.serving()
                        && BenchLab.NEXT_DRIVER.equals(report.driverVersion())) {
                    seconds.putIfAbsent(node.name(), BenchLab.seconds(since, Instant.now()));
                }
            }

            @Override
            public void onClose(WatcherException cause) {
                System.err.println("The watch on GpuNodes broke: " + cause);
            }
        });
        try (watch) {
            rig.editPolicy(BenchLab.CONTAINERS, Map.of("driver", Map.of("version", BenchLab.NEXT_DRIVER)));
            rig.await("the upgrade", () -> seconds.size() == nodes);
        }
        System.err.println("Seconds of each upgrade: " + new TreeMap<>(seconds));
        return seconds.values();
    }
}
