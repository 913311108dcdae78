package dev.gpunode.core.host;

import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Patterns;
import java.util.Collections;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A process that has a GPU's device open or mapped, or that belongs to a GPU service.
 *
 * @param devices the usual names of the device files that it holds
 */
public record HostProcess(
        int pid,
        String command,
        @Nullable String unit,
        @Nullable String podUid,
        Set<String> devices) {
    /** The uid of a static pod is a hash, with no hyphens. */
    private static final Pattern POD = Pattern.compile("pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})");

    private static final Pattern UNIT = Pattern.compile("(?m)/([^/\\n]+\\.(?:service|scope))(?=/|$)");

    /** Takes the owner from the text of /proc/PID/cgroup. */
    public static HostProcess of(int pid, String command, String cgroup, Set<String> devices) {
        var pod = Patterns.firstGroup(POD, cgroup).map(uid -> uid.replace('_', '-'));
        var unit = UNIT.matcher(cgroup).results().map(name -> name.group(1)).reduce((outer, inner) -> inner);
        return new HostProcess(pid, command, pod.isPresent() ? null : unit.orElse(null), pod.orElse(null), devices);
    }

    /** True for a daemon that a driver container started, as opposed to one of the host's services. */
    public boolean isDriverDaemon() {
        return DriverFiles.isDaemon(command)
                && (unit == null || !unit.endsWith(".service") || unit.startsWith("containerd"));
    }

    public boolean isNvidiaService() {
        return unit != null && Nvidia.SERVICES.contains(unit);
    }

    /** Whether it holds one of the function's own device files. */
    public boolean names(PciFunction function) {
        return !Collections.disjoint(devices, function.nodes());
    }

    public boolean holds(PciFunction function) {
        if (names(function)) {
            return true;
        }
        if (function.isOn(NvSwitch.DRIVER)) {
            return devices.stream().anyMatch(node -> node.startsWith(NvSwitch.NODE_PREFIX));
        }
        if (function.isOn(Nvidia.DRIVER)) {
            // If the process or the function has no node of a specific GPU, the process may be using this one.
            boolean bothSpecific = devices.stream().anyMatch(Nvidia::isGpuNode)
                    && function.nodes().stream().anyMatch(Nvidia::isGpuNode);
            return !bothSpecific && devices.stream().anyMatch(Nvidia::isDriverNode);
        }
        // A pending unbind has already removed the driver link, but the function is still enabled.
        // A disabled function has not joined its VFIO group yet, so a VM that opens the group does not hold it.
        if (Vfio.isDriver(function.driver()) || (function.driver() == null && function.enabled())) {
            return devices.contains("/dev/vfio/" + function.iommuGroup())
                    || (function.enabled() && mapsUnknownDevice());
        }
        return false;
    }

    /** A process that has only mapped a VFIO device does not show which. */
    boolean mapsUnknownDevice() {
        return devices.contains(Vfio.ANONYMOUS_DEVICE) && devices.stream().noneMatch(Vfio::isNamedNode);
    }

    @Override
    public String toString() {
        return "process " + pid + " (" + command + (unit == null ? "" : ", unit " + unit) + ")";
    }
}
