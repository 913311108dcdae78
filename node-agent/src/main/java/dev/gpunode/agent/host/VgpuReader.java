package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Patterns;
import dev.gpunode.core.nvidia.VgpuType;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads virtual functions and vGPUs from sysfs, through the interface that each GPU has: mdev or vendor-specific VFIO. */
record VgpuReader(HostFiles files) {
    private static final Pattern CREATABLE = Pattern.compile("(?m)^[ \\t]*([0-9]{1,7})[ \\t]*:[ \\t]*(\\S.*)$");
    private static final Pattern MAX_INSTANCES = Pattern.compile("max_instance=([0-9]{1,4})");

    /** The virtual functions of a GPU that exist, how many it can have, and their device ID. */
    private record Functions(
            List<PciAddress> addresses, int total, @Nullable DeviceId id) {
        Vgpus with(
                GpuInfo.@Nullable Kind kind,
                List<VgpuType> types,
                boolean listsAllTypes,
                Map<String, PciAddress> room,
                List<Vgpus.Instance> instances) {
            return new Vgpus(addresses.size(), total, id, kind, types, listsAllTypes, room, instances, null);
        }
    }

    Map<PciAddress, Vgpus> read(List<PciFunction> functions) {
        var mdevs = mdevsByParent();
        var found = new TreeMap<PciAddress, Vgpus>();
        functions.stream()
                .filter(PciFunction::isGpu)
                .forEach(gpu -> found.put(gpu.address(), HostFiles.retryOnce(() -> read(gpu, mdevs))));
        return found;
    }

    private Vgpus read(PciFunction gpu, Map<String, List<Vgpus.Instance>> mdevs) {
        if (files.exists(Sysfs.attribute(gpu.address(), Sysfs.MDEV_TYPES))) {
            return mdev(List.of(gpu.address()), new Functions(List.of(), 0, null), mdevs);
        }
        var functions = functionsOf(gpu);
        var addresses = functions.addresses;
        if (!addresses.isEmpty() && files.exists(Sysfs.attribute(addresses.get(0), Sysfs.MDEV_TYPES))) {
            return mdev(addresses, functions, mdevs);
        }
        if (!addresses.isEmpty() && files.exists(Sysfs.attribute(addresses.get(0), Sysfs.VGPU_TYPE))) {
            return vendorVfio(functions, MigProfile.knownFor(gpu.id()).isEmpty());
        }
        return functions.with(null, List.of(), false, Map.of(), List.of());
    }

    private Functions functionsOf(PciFunction gpu) {
        var addresses = new ArrayList<PciAddress>();
        for (int number = 0; number < gpu.virtualFunctions(); number++) {
            var name = files.linkedName(Sysfs.attribute(gpu.address(), "virtfn" + number));
            name.filter(PciAddress::isValid).map(PciAddress::parse).ifPresent(addresses::add);
        }
        var device = addresses.stream().findFirst().flatMap(vf -> files.number(Sysfs.attribute(vf, "device")));
        var id = device.map(number -> new DeviceId(gpu.id().vendor(), number));
        var total = files.number(Sysfs.attribute(gpu.address(), "sriov_totalvfs"));
        return new Functions(addresses, total.orElse(0), id.orElse(null));
    }

    /** Every virtual function lists the same types and takes one vGPU, so only the first free one is read. */
    private Vgpus mdev(List<PciAddress> parents, Functions functions, Map<String, List<Vgpus.Instance>> mdevs) {
        var instances = new ArrayList<Vgpus.Instance>();
        parents.forEach(parent -> instances.addAll(mdevs.getOrDefault(parent.toString(), List.of())));
        var free = parents.stream().filter(parent -> !mdevs.containsKey(parent.toString()));
        var next = free.findFirst().orElse(parents.get(0));
        var types = new ArrayList<VgpuType>();
        var room = new TreeMap<String, PciAddress>();
        for (var id : files.list(Sysfs.attribute(next, Sysfs.MDEV_TYPES))) {
            var directory = Sysfs.attribute(next, Sysfs.MDEV_TYPES + "/" + id + "/");
            int available = files.number(directory + "available_instances").orElse(0);
            int maximum = files.text(directory + "description")
                    .flatMap(text -> Patterns.firstGroup(MAX_INSTANCES, text))
                    .map(Integer::parseInt)
                    .orElse(functions.total == 0 && instances.isEmpty() ? available : 0);
            types.add(new VgpuType(files.requiredText(directory + "name"), id, maximum, null));
            if (available > 0) {
                room.put(id, next);
            }
        }
        return functions.with(GpuInfo.Kind.MDEV, types, !types.isEmpty(), room, instances);
    }

    /** sysfs lists only the types that can be created now. That is all of them only on an empty GPU without MIG-backed types. */
    private Vgpus vendorVfio(Functions functions, boolean timeSliced) {
        var instances = new ArrayList<Vgpus.Instance>();
        var free = new ArrayList<PciAddress>();
        for (var vf : functions.addresses) {
            var type = files.number(Sysfs.attribute(vf, Sysfs.VGPU_TYPE)).orElse(null);
            if (type != null && type != 0) {
                instances.add(instance(Sysfs.DEVICES, vf.toString(), type.toString()));
            } else if (type != null) {
                free.add(vf);
            }
        }
        var table =
                free.isEmpty() ? "" : files.requiredText(Sysfs.attribute(free.get(0), "nvidia/creatable_vgpu_types"));
        var rows = CREATABLE.matcher(table).results();
        var types = rows.map(row -> new VgpuType(row.group(2).strip(), row.group(1), 0, null))
                .toList();
        var room = new TreeMap<String, PciAddress>();
        types.forEach(type -> room.put(type.id(), free.get(0)));
        boolean listsAllTypes = timeSliced && instances.isEmpty() && !types.isEmpty();
        return functions.with(GpuInfo.Kind.VENDOR_VFIO, types, listsAllTypes, room, instances);
    }

    private Map<String, List<Vgpus.Instance>> mdevsByParent() {
        var byParent = new HashMap<String, List<Vgpus.Instance>>();
        for (var uuid : files.list(Sysfs.MDEVS)) {
            var directory = Sysfs.MDEVS + "/" + uuid;
            var parent = files.link(directory).map(Path::getParent).map(Path::getFileName);
            var type = files.linkedName(directory + "/mdev_type");
            if (parent.isPresent() && type.isPresent()) {
                byParent.computeIfAbsent(parent.get().toString(), name -> new ArrayList<>())
                        .add(instance(Sysfs.MDEVS, uuid, type.get()));
            }
        }
        return byParent;
    }

    private Vgpus.Instance instance(String bus, String name, String typeId) {
        var group = files.iommuGroup(bus + "/" + name);
        var nodes = new TreeSet<String>();
        group.ifPresent(number -> nodes.add("/dev/vfio/" + number));
        files.list(bus + "/" + name + "/vfio-dev").forEach(node -> nodes.add("/dev/vfio/devices/" + node));
        return new Vgpus.Instance(name, typeId, group.orElse(null), nodes);
    }
}
