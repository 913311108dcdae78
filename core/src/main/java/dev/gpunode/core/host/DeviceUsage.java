package dev.gpunode.core.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The state of a host that is read only when a change is planned. It needs a search through /proc, and reading a
 * driver_override blocks for as long as an unbind of that device is blocked.
 *
 * @param hiddenProcesses how many processes could not be inspected
 * @param overrides each driver_override that is set
 * @param unbindLocks for each GPU whose driver has an unbind lock, whether it is taken
 * @param allocations the devices that may be GPUs, by the kubelet's UID of the pod that they are allocated to
 */
public record DeviceUsage(
        List<HostProcess> processes,
        int hiddenProcesses,
        Map<PciAddress, String> overrides,
        Map<PciAddress, Boolean> unbindLocks,
        Map<String, Set<Allocation>> allocations) {

    /** It is enough to find out whether there is any work at all. */
    public static final DeviceUsage NOTHING = new DeviceUsage(List.of(), 0, Map.of(), Map.of(), Map.of());

    public boolean isRunning(HostGpuClient user, Host host) {
        return switch (user.kind()) {
            case SERVICE -> processes.stream().anyMatch(process -> user.name().equals(process.unit()));
            case CONSOLE -> host.console().attached().contains(user.name());
            case MODULE -> host.modules().containsKey(user.name());
        };
    }

    public DriverBinding bindingOf(PciFunction function) {
        var override = overrides.get(function.address());
        return new DriverBinding(
                function.address(), function.id(), function.driver(), function.module(), override, null);
    }

    /** Keeps only the allocations of these pods. The kubelet lists a deleted pod until it next allocates a device. */
    public DeviceUsage among(List<String> podUids) {
        var living = new HashMap<>(allocations);
        living.keySet().retainAll(podUids);
        return new DeviceUsage(processes, hiddenProcesses, overrides, unbindLocks, living);
    }
}
