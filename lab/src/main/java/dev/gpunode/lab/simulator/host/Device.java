package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The kernel's state for a PCI function. All of it is lost when the function leaves the bus. */
final class Device {
    final PciFunction function;

    @Nullable
    PciDriver driver;

    @Nullable
    String override;

    /** The number in the names of its device nodes, the lowest that was free when its driver took it. */
    int minor;

    /** How many open files block an unbind. */
    int users;

    /** An unbind is waiting for the users, and holds the device's lock. */
    boolean unbinding;

    boolean unbindLock;
    boolean fallenOff;

    /** Its virtual functions are being removed, which holds its lock too. */
    boolean removingFunctions;

    boolean migOn;

    /** Its compute mode is EXCLUSIVE_PROCESS. */
    boolean exclusive;

    final Optional<CardModel> model;
    final List<GpuInstance> instances = new ArrayList<>();

    /** A GPU has those of its virtual functions too. */
    final List<Vgpu> vgpus = new ArrayList<>();

    private final @Nullable Device physical;

    /** {@code physical} is null except for a virtual function. */
    Device(PciFunction function, @Nullable Device physical) {
        this.function = function;
        this.physical = physical;
        model = physical == null ? CardModel.of(function) : Optional.empty();
    }

    boolean isVirtual() {
        return physical != null;
    }

    boolean isGpu() {
        return function.isGpu() && !isVirtual();
    }

    /** This device, or the GPU that this virtual function belongs to. */
    Device gpu() {
        return physical == null ? this : physical;
    }

    /** {@code nvidia} gives a virtual function no node. */
    boolean hasMinor() {
        return !(isVirtual() && isOn(PciDriver.Kind.NVIDIA));
    }

    int totalFunctions() {
        return model.map(CardModel::virtualFunctions).orElse(0);
    }

    boolean locked() {
        return unbinding || removingFunctions;
    }

    /** Whether it can be opened. */
    boolean accepting() {
        return !unbinding && !unbindLock && !fallenOff;
    }

    List<GpuInstance> computeInstances() {
        return instances.stream().filter(instance -> instance.hasCompute).toList();
    }

    boolean backsVgpu(GpuInstance instance) {
        return vgpus.stream().anyMatch(vgpu -> vgpu.backing.equals(Optional.of(instance)));
    }

    /** Drops the state that is lost when {@code nvidia} releases the GPU. Virtual functions stay. */
    void forgetPartitions() {
        gpu().vgpus.removeIf(vgpu -> !isVirtual() || vgpu.parent.equals(this));
        instances.clear();
        exclusive = false;
        migOn &= Mig.needsReset(this);
    }

    String address() {
        return function.address();
    }

    boolean isOn(PciDriver.Kind kind) {
        return driver != null && driver.kind() == kind;
    }

    /** The driver that sysfs shows. The link disappears when an unbind begins, and not when it ends. */
    Optional<PciDriver> linkedDriver() {
        return unbinding ? Optional.empty() : Optional.ofNullable(driver);
    }

    /** vfio-pci enables a device only while it is open. */
    boolean enabled() {
        return isOn(PciDriver.Kind.VFIO) ? users > 0 : driver != null;
    }
}
