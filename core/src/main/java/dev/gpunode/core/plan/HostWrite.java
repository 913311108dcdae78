package dev.gpunode.core.plan;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.host.Vfio;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One change to a host: a single sysfs write or program. A step takes one or more, and each is read back. */
public sealed interface HostWrite {
    String describe();

    record SetOverride(PciAddress address, @Nullable String driver) implements HostWrite {
        @Override
        public String describe() {
            return (driver == null ? "clear" : "set") + " the driver_override of " + address;
        }
    }

    record SetUnbindLock(PciAddress address, boolean taken) implements HostWrite {
        @Override
        public String describe() {
            return (taken ? "take" : "release") + " the unbind lock of " + address;
        }
    }

    record Unbind(PciAddress address, String driver) implements HostWrite {
        @Override
        public String describe() {
            return "unbind " + address + " from " + driver;
        }
    }

    record Bind(PciAddress address, String driver) implements HostWrite {
        @Override
        public String describe() {
            return "bind " + address + " to " + driver;
        }
    }

    /** Starts or stops a service, a console or a module. */
    record Switch(HostGpuClient user, boolean on) implements HostWrite {
        @Override
        public String describe() {
            var verb = switch (user.kind()) {
                case SERVICE -> on ? "start " : "stop ";
                case CONSOLE -> on ? "attach console " : "detach console ";
                case MODULE -> on ? "load module " : "unload module ";
            };
            return verb + user.name();
        }
    }

    record CreateDeviceNode(DeviceFiles.Node node) implements HostWrite {
        @Override
        public String describe() {
            return "create the device node " + node.path();
        }
    }

    record Kill(int pid, String command) implements HostWrite {
        @Override
        public String describe() {
            return "end process " + pid + " (" + command + "), left by a driver container";
        }
    }

    record EndPersistence(PciAddress address) implements HostWrite {
        @Override
        public String describe() {
            return "turn persistence mode off on " + address;
        }
    }

    /** One of the driver's own programs, for one GPU. */
    record RunTool(String describe, String driverRoot, PciAddress gpu, String program, List<String> arguments)
            implements HostWrite {}

    record CreateMdev(PciAddress parent, String typeId, String uuid) implements HostWrite {
        @Override
        public String describe() {
            return "create a vGPU of type " + typeId + " on " + parent;
        }
    }

    record RemoveMdev(String uuid) implements HostWrite {
        @Override
        public String describe() {
            return "remove vGPU " + uuid;
        }
    }

    /** Type 0 removes the vGPU. */
    record SetVgpuType(PciAddress function, String typeId) implements HostWrite {
        @Override
        public String describe() {
            return (typeId.equals("0") ? "remove the vGPU on " : "create a vGPU of type " + typeId + " on ") + function;
        }
    }

    record RemoveFunctions(PciAddress gpu) implements HostWrite {
        @Override
        public String describe() {
            return "turn off the virtual functions of " + gpu;
        }
    }

    /** Stops a tree of mounts from passing unmounts on. */
    record Isolate(Mount mount) implements HostWrite {
        @Override
        public String describe() {
            return "make " + mount.point() + " a slave mount";
        }
    }

    /** Detaches one layer, with all that hangs from it. */
    record Unmount(Mount mount) implements HostWrite {
        @Override
        public String describe() {
            return "unmount " + mount.point();
        }
    }

    record Remove(String path) implements HostWrite {
        @Override
        public String describe() {
            return "remove /" + path;
        }
    }

    record ClearFirmwarePath() implements HostWrite {
        @Override
        public String describe() {
            return "clear the kernel's firmware path";
        }
    }

    /** Replaces the driver root's directory, which is the only way to drop other namespaces' copies of its old mounts. */
    record RenewDriverRoot(boolean openGate) implements HostWrite {
        @Override
        public String describe() {
            return "renew the driver root" + (openGate ? " and let a driver container start" : "");
        }
    }

    /** The write that brings the first of the steps nearer, or empty if that step is not on the host or has to wait. */
    static Optional<HostWrite> next(List<Step> steps, Host host, DeviceUsage usage) {
        // VFIO loads first: if it cannot, nothing has been taken from the host yet.
        for (var step : steps) {
            if (step instanceof Step.Bind bind
                    && bind.binding().driver() != null
                    && Vfio.isDriver(bind.binding().driver())
                    && host.loadedDriver(bind.binding().driver()).isEmpty()) {
                return Optional.of(load(bind.binding()));
            }
        }
        var step = steps.get(0);
        if (step instanceof Step.Stop stop) {
            return Optional.of(new Switch(stop.user(), false));
        }
        if (step instanceof Step.Start start) {
            return Optional.of(new Switch(start.user(), true));
        }
        if (step instanceof Step.Partition partition) {
            return Optional.ofNullable(partition.write());
        }
        if (step instanceof Step.Direct direct) {
            return Optional.of(direct.write());
        }
        return step instanceof Step.Bind bind ? Optional.of(toward(bind.binding(), host, usage)) : Optional.empty();
    }

    /** The override goes first, so that no other driver can take the function while it is unbound. */
    private static HostWrite toward(DriverBinding goal, Host host, DeviceUsage usage) {
        var address = goal.address();
        var function = host.find(goal).orElseThrow();
        if (!Objects.equals(goal.override(), usage.overrides().get(address))) {
            return new SetOverride(address, goal.override());
        }
        if (function.isOn(goal.driver())) {
            return new SetUnbindLock(address, false);
        }
        if (function.driver() != null) {
            return usage.unbindLocks().getOrDefault(address, true)
                    ? new Unbind(address, function.driver())
                    : new SetUnbindLock(address, true);
        }
        // NVIDIA's module refuses to load while it can take no GPU, so it loads only now.
        return host.loadedDriver(Objects.requireNonNull(goal.driver()))
                .<HostWrite>map(driver -> new Bind(address, driver))
                .orElseGet(() -> load(goal));
    }

    private static HostWrite load(DriverBinding goal) {
        return new Switch(
                new HostGpuClient(HostGpuClient.Kind.MODULE, Objects.requireNonNullElse(goal.module(), goal.driver())),
                true);
    }
}
