package dev.gpunode.lab.sweep;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Gpu;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** What has really happened to one GPU. The checker compares gpunode's reports and repairs with it. */
final class GpuRecord {
    final SimNode node;
    final String address;

    /** The worst class, by NVIDIA's catalog, of the faults that are not over. A fault is over once the GPU is cured and a report has said so. */
    FaultClass fault;

    long struckAt;

    /** Whether any report has listed the fault. */
    boolean wasReported;

    /** A report lists the fault, and nothing has happened since after which the driver would have to find it again. */
    boolean mustStayReported;

    /** The cure was a reboot or a repair, so gpunode knows of it. */
    boolean mustClear;

    /** gpunode has paused the device plugin while it knew of the fault. */
    boolean pluginPaused;

    boolean wasResetForIt;
    boolean wasRebootedForIt;

    /** The repairs that have begun since an admin last cleared the faults. */
    int repairs;

    /** The kinds of repair after which the GPU still had a fault. */
    final Set<Purpose> failedRepairs = EnumSet.noneOf(Purpose.class);

    /** Runs when a fault is over. */
    Runnable afterwards = () -> {};

    /** The GPU has had a fatal PCIe error in this boot. */
    boolean hasPcieError;

    boolean isLost;

    GpuRecord(SimNode node, String address) {
        this.node = node;
        this.address = address;
    }

    void struck(FaultClass faultClass, long now) {
        // What gpunode knew about a fault that is cured says nothing about this one.
        mustStayReported &= isBroken();
        pluginPaused &= isBroken();
        fault = fault == null || faultClass.compareTo(fault) > 0 ? faultClass : fault;
        struckAt = now;
        wasReported = false;
        mustClear = false;
        wasResetForIt = false;
        wasRebootedForIt = false;
    }

    void rebooted() {
        hasPcieError = false;
        isLost = false;
        mustStayReported = false;
        pluginPaused = false;
        mustClear = fault != null && !isBroken();
    }

    /** An admin has told gpunode to forget the faults and the repairs. */
    void cleared() {
        repairs = 0;
        failedRepairs.clear();
        mustStayReported = false;
        pluginPaused = false;
        wasResetForIt = false;
        wasRebootedForIt = false;
        mustClear = fault != null && !isBroken();
    }

    /** gpunode has restored the host and removed its state file. It can then know only the faults that still show. */
    void leftBehind() {
        hasPcieError = false;
        mustStayReported = false;
        pluginPaused = false;
    }

    void ended() {
        fault = null;
        mustStayReported = false;
        pluginPaused = false;
        afterwards.run();
    }

    boolean isBroken() {
        return hasPcieError || node.host.summary().broken().containsKey(address);
    }

    /** Empty unless the GPU works on NVIDIA's driver. */
    Optional<Gpu> onNvidia() {
        return node.host.gpus().stream()
                .filter(gpu -> gpu.address().equals(address) && !gpu.onVfio())
                .findFirst();
    }

    /** Whether a container that gets the device uses this GPU. */
    boolean serves(Allocatable device) {
        var current = node.kubelet.devices.find(device);
        return onNvidia()
                .filter(gpu -> current.filter(found -> found.nodes().contains(gpu.node()))
                        .isPresent())
                .isPresent();
    }

    boolean isAmong(List<PciAddress> devices) {
        return devices.stream().anyMatch(device -> device.toString().equals(address));
    }

    @Override
    public String toString() {
        return "GPU " + address + " of " + node.name;
    }
}
