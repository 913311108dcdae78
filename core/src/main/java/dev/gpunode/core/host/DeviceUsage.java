package dev.gpunode.core.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What is read only when a change is near: it costs a walk through /proc, and a device's driver_override blocks its
 * reader for as long as an unbind is blocked.
 *
 * @param hiddenProcesses how many processes could not be looked into
 * @param overrides each driver_override that is set
 * @param unbindLocks for each GPU whose driver offers the lock, whether it is taken
 * @param allocations the devices that the kubelet has given each pod and that may be GPUs, by its uid at the kubelet
 */
public record DeviceUsage(
        List<HostProcess> processes,
        int hiddenProcesses,
        Map<PciAddress, String> overrides,
        Map<PciAddress, Boolean> unbindLocks,
        Map<String, Set<Allocation>> allocations) {

    /** Enough to tell whether there is anything to do at all. */
    public static final DeviceUsage NOTHING = new DeviceUsage(List.of(), 0, Map.of(), Map.of(), Map.of());

    public boolean isRunning(HostGpuClient user, Host host) {
        return switch (user.kind()) {
            case SERVICE -> processes.stream().anyMatch(process -> user.name().equals(process.unit()));
            case CONSOLE -> host.console().attached().contains(user.name());
            case MODULE -> host.modules().containsKey(user.name());
        };
    }

    public DriverBinding bindingOf(PciFunction function) {
        return new DriverBinding(
                function.address(),
                function.id(),
                function.driver(),
                function.module(),
                overrides.get(function.address()));
    }

    /** The kubelet's checkpoint goes on listing a pod that has gone, until it next gives a device out. */
    public DeviceUsage among(List<String> podUids) {
        var living = new HashMap<>(allocations);
        living.keySet().retainAll(podUids);
        return new DeviceUsage(processes, hiddenProcesses, overrides, unbindLocks, living);
    }
}
