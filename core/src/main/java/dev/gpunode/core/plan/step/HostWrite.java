package dev.gpunode.core.plan.step;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One change to a host: a single write to sysfs, or a single run of a program. A step needs one or more writes, and the
 * agent reads the host again after each one. The agent counts equal writes as attempts at the same change.
 */
public sealed interface HostWrite {
    /** Completes a sentence that begins with "The agent could not". */
    String describe();

    <R> R accept(Visitor<R> visitor);

    /** The ways to change a host. Paths are relative to the root directory of the host. */
    interface Visitor<R> {
        R writeAttribute(String path, String content);

        R runInHostNamespace(List<String> command);

        R runInDriverRoot(String driverRoot, String program, List<String> arguments);

        /** Runs a program like {@link #runInDriverRoot}, and leaves its result on the host as the receipt of that id. */
        R runWithReceipt(String id, String driverRoot, String program, List<String> arguments);

        R switchService(String unit, boolean on);

        R switchModule(String module, boolean on);

        R removeFile(String path);
    }

    record SetOverride(PciAddress address, @Nullable String driver) implements HostWrite {
        @Override
        public String describe() {
            return (driver == null ? "clear" : "set") + " the driver_override of " + address;
        }

        /** An empty write succeeds but changes nothing. A newline clears the override. */
        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.writeAttribute(
                    Sysfs.attribute(address, "driver_override"), Objects.toString(driver, "") + "\n");
        }
    }

    record Unbind(PciAddress address, String driver) implements HostWrite {
        @Override
        public String describe() {
            return "unbind " + address + " from " + driver;
        }

        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.writeAttribute(Sysfs.DRIVERS + "/" + driver + "/unbind", address + "\n");
        }
    }

    record Bind(PciAddress address, String driver) implements HostWrite {
        @Override
        public String describe() {
            return "bind " + address + " to " + driver;
        }

        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.writeAttribute(Sysfs.DRIVERS + "/" + driver + "/bind", address + "\n");
        }
    }

    /** Writes to any other attribute in sysfs or procfs. */
    record SetAttribute(String describe, String path, String content) implements HostWrite {
        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.writeAttribute(path, content);
        }
    }

    /** Starts or stops a service, a console or a kernel module. */
    record Switch(HostGpuClient user, boolean on) implements HostWrite {
        @Override
        public String describe() {
            return switch (user.kind()) {
                case SERVICE -> (on ? "start " : "stop ") + user.name();
                case CONSOLE -> (on ? "attach console " : "detach console ") + user.name();
                case MODULE -> (on ? "load module " : "unload module ") + user.name();
            };
        }

        @Override
        public <R> R accept(Visitor<R> visitor) {
            return switch (user.kind()) {
                case SERVICE -> visitor.switchService(user.name(), on);
                case CONSOLE ->
                    visitor.writeAttribute(Sysfs.CONSOLES + "/" + user.name() + "/bind", on ? "1\n" : "0\n");
                case MODULE -> visitor.switchModule(user.name(), on);
            };
        }
    }

    /** Runs a BusyBox command in the mount namespace of the host. */
    record RunOnHost(String describe, List<String> command) implements HostWrite {
        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.runInHostNamespace(command);
        }
    }

    /** Runs a command on one mount. Mounts can be stacked on one mount point, so the command alone does not identify the write. */
    record ChangeMount(String describe, Mount mount, List<String> command) implements HostWrite {
        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.runInHostNamespace(command);
        }
    }

    /** Runs a program of the NVIDIA driver that changes one GPU. */
    record RunTool(String describe, String driverRoot, PciAddress gpu, String program, List<String> arguments)
            implements HostWrite {
        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.runInDriverRoot(driverRoot, program, arguments);
        }
    }

    /** Makes the persistence daemon of a driver container open or close one GPU. */
    record SetPersistence(PciAddress address, boolean on) implements HostWrite {
        @Override
        public String describe() {
            return "turn persistence mode " + (on ? "on for " : "off on ") + address;
        }

        @Override
        public <R> R accept(Visitor<R> visitor) {
            var arguments = List.of("-i", address.toString(), "-pm", on ? "1" : "0");
            return visitor.runInDriverRoot(ResolvedStack.MANAGED_DRIVER_ROOT, Nvidia.SMI, arguments);
        }
    }

    /** Resets GPUs for a repair. A GPU does not show that it was reset, so only the receipt keeps a new agent from doing it again. */
    record ResetGpus(String id, String driverRoot, List<PciAddress> gpus) implements HostWrite {
        @Override
        public String describe() {
            return "reset GPU " + Messages.some(gpus);
        }

        @Override
        public <R> R accept(Visitor<R> visitor) {
            var addresses = gpus.stream().map(PciAddress::toString).collect(Collectors.joining(","));
            return visitor.runWithReceipt(id, driverRoot, Nvidia.SMI, List.of("-r", "-i", addresses));
        }
    }

    record Remove(String path) implements HostWrite {
        @Override
        public String describe() {
            return "remove /" + path;
        }

        @Override
        public <R> R accept(Visitor<R> visitor) {
            return visitor.removeFile(path);
        }
    }
}
