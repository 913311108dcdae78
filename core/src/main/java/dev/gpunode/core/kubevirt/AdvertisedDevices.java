package dev.gpunode.core.kubevirt;

import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.TreeMap;

/**
 * One resource under which a node should advertise devices for VMs.
 *
 * @param external another device plugin advertises it, and not virt-handler
 */
record AdvertisedDevices(String resource, boolean external, boolean permitted, long devices, long advertised) {

    /** Leaves out a model whose name cannot be told. The agent counts those together. */
    static List<AdvertisedDevices> on(ManagedNode member, KubeVirt kubeVirt) {
        var entries = kubeVirt.own().entries();
        var offers = new TreeMap<String, AdvertisedDevices>();
        for (var device : SwitchDevices.withGpusOf(member)) {
            var permitting = device.permittedBy(entries);
            if (permitting.isPresent() || device.named()) {
                var entry = permitting.orElse(device.entry());
                var name = entry.resourceName();
                var offer = new AdvertisedDevices(
                        name,
                        entry.external(),
                        permitting.isPresent(),
                        device.count(),
                        member.node().allocatable(name));
                offers.merge(name, offer, AdvertisedDevices::plus);
            }
        }
        return List.copyOf(offers.values());
    }

    static List<AdvertisedDevices> shortOn(ManagedNode member, KubeVirt kubeVirt) {
        return on(member, kubeVirt).stream()
                .filter(offer -> offer.advertised < offer.devices)
                .toList();
    }

    boolean waitsForVirtHandler() {
        return !external && permitted && advertised < devices;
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
