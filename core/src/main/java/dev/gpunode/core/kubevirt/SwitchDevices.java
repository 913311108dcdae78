package dev.gpunode.core.kubevirt;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;

/** The NVSwitches that a node passes through. A VM has to ask for them, as it does for the GPUs. */
final class SwitchDevices {
    private SwitchDevices() {}

    /** All that a node has for VMs. The switches count only beside a GPU. */
    static List<VmDevice> withGpusOf(ManagedNode member) {
        var gpus = VmDevice.on(member);
        var applied = member.report().map(AgentReport::applied).orElse(null);
        if (gpus.isEmpty() || applied == null) {
            return gpus;
        }
        boolean plugin =
                applied.assignment().target().software().sandboxDevicePlugin().source() != AddOnSettings.Provider.NONE;
        return Stream.concat(
                        gpus.stream(), of(applied, member.node().gpuResources().keySet(), plugin).stream())
                .toList();
    }

    static List<VmDevice> of(ResolvedTarget applied, Set<String> advertised, boolean plugin) {
        var ids = applied.passedSwitches().stream().map(DriverBinding::deviceId).toList();
        return ids.stream()
                .distinct()
                .map(id -> device(id, ids.stream().filter(id::equals).toList().size(), advertised, plugin))
                .toList();
    }

    /** The sandbox device plugin advertises only NVIDIA's own vendor id, so KubeVirt serves a ConnectX bridge itself. */
    private static VmDevice device(DeviceId id, int count, Set<String> advertised, boolean plugin) {
        var selector = id.toString().toUpperCase(Locale.ROOT);
        if (!plugin || id.vendor() != DeviceId.NVIDIA) {
            return new VmDevice(
                    new PermittedDevice(false, selector, "nvidia.com/NVSWITCH_" + selector.replace(':', '_'), false),
                    true,
                    count);
        }
        var name = advertised.stream()
                .filter(found -> found.endsWith("_NVSWITCH") || found.equals(ResourceNames.fallbackFor(id)))
                .sorted()
                .findFirst();
        return new VmDevice(
                new PermittedDevice(false, selector, name.orElse("RESOURCE"), true), name.isPresent(), count);
    }
}
