package dev.gpunode.lab.sweep;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.MemoryHost;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A kubelet's books: what the plugins offer, and which pod has which device. */
final class Devices {
    static final String CHECKPOINT = "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint";

    private final MemoryHost host;
    private final Map<String, List<Allocatable>> offers = new TreeMap<>();
    private final Map<String, Allocatable> given = new TreeMap<>();

    Devices(MemoryHost host) {
        this.host = host;
    }

    /** Those that work now. */
    List<Allocatable> present() {
        return host.allocatables();
    }

    Optional<Allocatable> find(Allocatable unit) {
        return present().stream().filter(unit::is).findFirst();
    }

    void offer(String plugin, List<Allocatable> units) {
        offers.put(plugin, units);
    }

    Map<String, Long> resources() {
        var counts = new TreeMap<String, Long>();
        offers.values().forEach(units -> units.forEach(unit -> counts.merge(unit.resource(), 1L, Long::sum)));
        return counts;
    }

    List<Allocatable> free() {
        return offers.values().stream()
                .flatMap(List::stream)
                .filter(unit -> given.values().stream().noneMatch(unit::is))
                .toList();
    }

    boolean isOffered(Allocatable unit) {
        return offers.values().stream().flatMap(List::stream).anyMatch(unit::is);
    }

    /** By the pod's uid. */
    Map<String, Allocatable> given() {
        return given;
    }

    /** Null takes the pod's device back. */
    void give(String pod, Allocatable unit) {
        if (!Objects.equals(unit, unit == null ? given.remove(pod) : given.put(pod, unit))) {
            var entries = given.entrySet().stream()
                    .map(entry -> "{\"PodUID\":\"" + entry.getKey() + "\",\"ResourceName\":\""
                            + entry.getValue().resource() + "\",\"DeviceIDs\":{\"-1\":[\""
                            + entry.getValue().id() + "\"]}}");
            host.put(CHECKPOINT, entries.collect(Collectors.joining(",", "{\"Data\":{\"PodDeviceEntries\":[", "]}}")));
        }
    }
}
