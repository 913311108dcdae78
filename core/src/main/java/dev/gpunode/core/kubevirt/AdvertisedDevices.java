package dev.gpunode.core.kubevirt;

import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.TreeMap;

/**
 * One resource under which a node should advertise devices for VMs.
 *
 * @param external whether a device plugin advertises the resource instead of virt-handler
 */
record AdvertisedDevices(String resource, boolean external, boolean permitted, long devices, long advertised) {
    /** The resources of which the node advertises too few. A model whose resource name is unknown is omitted. */
    static List<AdvertisedDevices> incompleteOn(ManagedNode node, KubeVirt kubeVirt) {
        var entries = kubeVirt.own().entries();
        var byName = new TreeMap<String, AdvertisedDevices>();
        for (var device : VmDevice.on(node)) {
            var permitting = device.permittedBy(entries);
            if (permitting.isPresent() || device.named()) {
                var entry = permitting.orElse(device.entry());
                var name = entry.resourceName();
                long advertised = node.node().allocatable(name);
                var found = new AdvertisedDevices(
                        name, entry.external(), permitting.isPresent(), device.count(), advertised);
                byName.merge(name, found, AdvertisedDevices::plus);
            }
        }
        byName.values().removeIf(each -> each.advertised >= each.devices);
        return List.copyOf(byName.values());
    }

    boolean waitsForVirtHandler() {
        return !external && permitted;
    }

    boolean waitsForEntry() {
        return !external && !permitted;
    }

    private AdvertisedDevices plus(AdvertisedDevices other) {
        return new AdvertisedDevices(
                resource, external, permitted && other.permitted, devices + other.devices, advertised);
    }

    @Override
    public String toString() {
        return advertised + " of " + devices + " " + resource;
    }
}
