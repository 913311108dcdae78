package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Reads virtual functions and vGPUs from sysfs, through whichever interface each GPU has. */
record VgpuReader(HostFiles files) {
    static final String MDEVS = "sys/bus/mdev/devices";
    static final String MDEV_TYPES = "mdev_supported_types";
    static final String CURRENT_TYPE = "nvidia/current_vgpu_type";

    private static final Pattern CREATABLE = Pattern.compile("(?m)^[ \\t]*([0-9]{1,7})[ \\t]*:[ \\t]*(\\S.*)$");
    private static final Pattern MOST = Pattern.compile("max_instance=([0-9]{1,4})");

    Map<PciAddress, Vgpus> read(List<PciFunction> functions) {
        var mdevs = mdevsByParent();
        var found = new TreeMap<PciAddress, Vgpus>();
        functions.stream()
                .filter(PciFunction::isGpu)
                .forEach(gpu -> found.put(gpu.address(), settled(() -> read(gpu, mdevs))));
        return found;
    }

    /** The vGPU manager takes virtual functions away under a reader, which then fails once. */
    private static Vgpus settled(Supplier<Vgpus> reading) {
        try {
            return reading.get();
        } catch (UncheckedIOException e) {
            return reading.get();
        }
    }

    private Vgpus read(PciFunction gpu, Map<String, List<Vgpus.Instance>> mdevs) {
        if (files.exists(PciReader.attribute(gpu.address(), MDEV_TYPES))) {
            return mdev(List.of(gpu.address()), new Functions(List.of(), 0, null), mdevs);
        }
        var functions = functionsOf(gpu);
        var first = functions.addresses.stream().findFirst();
        if (first.filter(vf -> files.exists(PciReader.attribute(vf, MDEV_TYPES)))
                .isPresent()) {
            return mdev(functions.addresses, functions, mdevs);
        }
        if (first.filter(vf -> files.exists(PciReader.attribute(vf, CURRENT_TYPE)))
                .isPresent()) {
            return vendor(functions, MigProfile.knownFor(gpu.id()).isEmpty());
        }
        return functions.having(null, List.of(), false, Map.of(), List.of());
    }

    private record Functions(
            List<PciAddress> addresses, int total, @Nullable DeviceId id) {
        Vgpus having(
                GpuInfo.@Nullable Kind kind,
                List<VgpuType> types,
                boolean all,
                Map<String, PciAddress> room,
                List<Vgpus.Instance> instances) {
            return new Vgpus(addresses.size(), total, id, kind, types, all, room, instances, null);
        }
    }

    private Functions functionsOf(PciFunction gpu) {
        var addresses = IntStream.range(0, gpu.virtualFunctions())
                .mapToObj(number -> files.linkedName(PciReader.attribute(gpu.address(), "virtfn" + number)))
                .flatMap(Optional::stream)
                .filter(name -> name.matches(PciAddress.SYNTAX))
                .map(PciAddress::parse)
                .toList();
        var id = addresses.stream()
                .findFirst()
                .flatMap(vf -> files.number(PciReader.attribute(vf, "device")))
                .map(device -> new DeviceId(gpu.id().vendor(), device));
        return new Functions(
                addresses,
                files.number(PciReader.attribute(gpu.address(), "sriov_totalvfs"))
                        .orElse(0),
                id.orElse(null));
    }

    /** Every virtual function lists the same types and takes one vGPU, so only the first free one is read. */
    private Vgpus mdev(List<PciAddress> parents, Functions functions, Map<String, List<Vgpus.Instance>> mdevs) {
        var instances = parents.stream()
                .flatMap(parent -> mdevs.getOrDefault(parent.toString(), List.of()).stream())
                .toList();
        var next = parents.stream()
                .filter(parent -> !mdevs.containsKey(parent.toString()))
                .findFirst()
                .orElse(parents.get(0));
        var types = new ArrayList<VgpuType>();
        var room = new TreeMap<String, PciAddress>();
        for (var id : files.list(PciReader.attribute(next, MDEV_TYPES))) {
            var directory = PciReader.attribute(next, MDEV_TYPES + "/" + id + "/");
            int available = files.number(directory + "available_instances").orElse(0);
            int most = files.text(directory + "description")
                    .flatMap(text -> MOST.matcher(text).results().findFirst())
                    .map(found -> Integer.parseInt(found.group(1)))
                    .orElse(functions.total == 0 && instances.isEmpty() ? available : 0);
            types.add(new VgpuType(files.requiredText(directory + "name"), id, most));
            if (available > 0) {
                room.put(id, next);
            }
        }
        return functions.having(GpuInfo.Kind.MDEV, types, !types.isEmpty(), room, instances);
    }

    /** The list of what can be created is whole only on an empty GPU that has no MIG-backed types. */
    private Vgpus vendor(Functions functions, boolean timeSliced) {
        var instances = new ArrayList<Vgpus.Instance>();
        var free = new ArrayList<PciAddress>();
        for (var vf : functions.addresses) {
            var type = files.number(PciReader.attribute(vf, CURRENT_TYPE));
            if (type.filter(id -> id != 0).isPresent()) {
                instances.add(
                        instance(PciReader.DEVICES, vf.toString(), type.get().toString()));
            } else if (type.isPresent()) {
                free.add(vf);
            }
        }
        var types = free.stream()
                .limit(1)
                .flatMap(vf -> CREATABLE
                        .matcher(files.requiredText(PciReader.attribute(vf, "nvidia/creatable_vgpu_types")))
                        .results())
                .map(row -> new VgpuType(row.group(2).strip(), row.group(1), 0))
                .toList();
        var room = new TreeMap<String, PciAddress>();
        types.forEach(type -> room.put(type.id(), free.get(0)));
        return functions.having(
                GpuInfo.Kind.VENDOR_VFIO,
                types,
                timeSliced && instances.isEmpty() && !types.isEmpty(),
                room,
                instances);
    }

    private Map<String, List<Vgpus.Instance>> mdevsByParent() {
        var byParent = new HashMap<String, List<Vgpus.Instance>>();
        for (var uuid : files.list(MDEVS)) {
            var parent = files.link(MDEVS + "/" + uuid).map(Path::getParent).map(Path::getFileName);
            var type = files.linkedName(MDEVS + "/" + uuid + "/mdev_type");
            if (parent.isPresent() && type.isPresent()) {
                byParent.computeIfAbsent(parent.get().toString(), name -> new ArrayList<>())
                        .add(instance(MDEVS, uuid, type.get()));
            }
        }
        return byParent;
    }

    private Vgpus.Instance instance(String bus, String name, String typeId) {
        var link = bus + "/" + name + "/iommu_group";
        var group = files.linkedName(link).map(text -> files.number(link, text));
        var nodes = new TreeSet<String>();
        group.ifPresent(number -> nodes.add("/dev/vfio/" + number));
        files.list(bus + "/" + name + "/vfio-dev").forEach(node -> nodes.add("/dev/vfio/devices/" + node));
        return new Vgpus.Instance(name, typeId, group.orElse(null), nodes);
    }
}
