package dev.gpunode.lab.sweep;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** A node's {@link DeviceManager}, as the sweep's checks see it: every pod has at most one device. */
final class Devices {
    static final String CHECKPOINT = DeviceManager.CHECKPOINT;

    final DeviceManager manager;
    private final MemoryHost host;
    /** A view of the manager's allocations. It is kept, because the checks read it at every write. */
    private final Map<String, Allocatable> given = new TreeMap<>();

    private final Map<String, Long> givenAt = new HashMap<>();
    private final Timeline time;

    Devices(MemoryHost host, Timeline time) {
        this.host = host;
        this.time = time;
        manager = new DeviceManager(host);
    }

    /** The devices that work now, whether they are advertised or not. */
    List<Allocatable> present() {
        return host.allocatables();
    }

    Optional<Allocatable> find(Allocatable device) {
        return manager.find(device);
    }

    List<Allocatable> free() {
        return manager.free();
    }

    /** By the pod's UID. */
    Map<String, Allocatable> given() {
        return given;
    }

    long givenAt(String podUid) {
        return givenAt.get(podUid);
    }

    void give(String podUid, Allocatable device) {
        givenAt.put(podUid, time.now());
        given.put(podUid, device);
        manager.assign(podUid, new DeviceManager.Allocation("main", device.resource(), List.of(device)));
    }

    void giveByClaim(String podUid, Allocatable device) {
        givenAt.putIfAbsent(podUid, time.now());
        given.put(podUid, device);
    }

    void release(String podUid) {
        given.remove(podUid);
        manager.release(podUid);
    }
}
