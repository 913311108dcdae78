package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads NVIDIA's PCI functions from sysfs, and the devices that share an IOMMU group with them. */
record PciReader(HostFiles files, List<Vfio.Alias> vfioAliases) {
    /** All physical functions with their IOMMU groups, and the functions of two vendors. */
    record Bus(Map<PciAddress, Optional<Integer>> groups, List<PciAddress> nvidia, List<PciAddress> connectX) {}

    Bus scan() {
        var bus = new Bus(new TreeMap<>(), new ArrayList<>(), new ArrayList<>());
        for (var name : files.list(Sysfs.DEVICES)) {
            var directory = Sysfs.DEVICES + "/" + name;
            // A virtual function can have the IDs of its parent.
            if (files.exists(directory + "/physfn") || !PciAddress.isValid(name)) {
                continue;
            }
            var address = PciAddress.parse(name);
            unlessUnplugged(address, () -> required(address, "vendor")).ifPresent(vendor -> {
                bus.groups.put(address, files.iommuGroup(directory));
                if (vendor == DeviceId.NVIDIA) {
                    bus.nvidia.add(address);
                } else if (vendor == NvSwitch.BRIDGE_VENDOR) {
                    bus.connectX.add(address);
                }
            });
        }
        return bus;
    }

    /** A bridge that does not answer now may be part of the applied target, so it is read too and does not count as missing. */
    List<PciFunction> functions(Bus bus, BridgeReader.Found connectX) {
        var wanted = new HashSet<PciAddress>();
        List.of(bus.nvidia, connectX.bridges(), connectX.unread()).forEach(wanted::addAll);
        var groups = wanted.stream().map(bus.groups::get).toList();
        var functions = new ArrayList<PciFunction>();
        bus.groups.forEach((address, group) -> {
            if (wanted.contains(address) || (group.isPresent() && groups.contains(group))) {
                unlessUnplugged(address, () -> function(address, group.orElse(null)))
                        .ifPresent(functions::add);
            }
        });
        return functions;
    }

    private PciFunction function(PciAddress address, @Nullable Integer group) {
        // In its unsafe no-IOMMU mode, VFIO creates a group that isolates nothing. See drivers/vfio/group.c in Linux.
        boolean fakeGroup = group != null && files.holds("sys/kernel/iommu_groups/" + group + "/name", "vfio-noiommu");
        var driver = driverOf(address);
        var module = driver == null
                ? null
                : files.linkedName(Sysfs.DRIVERS + "/" + driver + "/module").orElse(null);
        var information = Nvidia.DRIVER.equals(driver)
                ? files.text(Nvidia.informationPath(address)).orElse("")
                : "";
        // Without a module index, a variant driver that is already bound is assumed to be the right one.
        var vfioModule = files.text(Sysfs.attribute(address, "modalias"))
                .flatMap(modalias -> Vfio.bestModule(modalias, vfioAliases))
                .orElse(driver != null && Vfio.isDriver(driver) ? driver.replace('-', '_') : Vfio.MODULE);
        boolean enabled = files.number(Sysfs.attribute(address, "enable")).orElse(0) > 0;
        var nodes = nodes(address);
        Nvidia.nodeIn(information).ifPresent(nodes::add);
        if (fakeGroup) {
            nodes.add("/dev/vfio/noiommu-" + group);
        }
        return new PciFunction(
                address,
                new DeviceId(required(address, "vendor"), required(address, "device")),
                required(address, "class"),
                driver,
                module,
                vfioModule,
                fakeGroup ? null : group,
                responds(address) && !(driver == null && isLeavingNvidia(address)),
                enabled,
                virtualFunctions(address, driver != null || !enabled),
                nodes,
                Nvidia.uuidIn(information).orElse(null));
    }

    private @Nullable String driverOf(PciAddress address) {
        return files.linkedName(Sysfs.attribute(address, "driver")).orElse(null);
    }

    /** Reading sriov_numvfs blocks while an unbind, or the removal of a function, waits for a process. Listing the links does not. */
    private int virtualFunctions(PciAddress address, boolean settled) {
        var count = Sysfs.attribute(address, "sriov_numvfs");
        if (!files.exists(count)) {
            return 0;
        }
        long links = files.children(Sysfs.DEVICES + "/" + address)
                .filter(path -> path.contains("/virtfn"))
                .count();
        return links == 0 && settled ? files.number(count).orElse(0) : (int) links;
    }

    /**
     * The kernel removes the driver link first. NVIDIA's driver then waits for the users of the GPU, and only then removes its
     * directory under /proc. Any write to the function would wait too.
     */
    private boolean isLeavingNvidia(PciAddress address) {
        return files.exists(Nvidia.informationPath(address)) && driverOf(address) == null;
    }

    /** sysfs keeps the IDs of a device that has fallen off the bus, but its configuration space reads as all ones. */
    private boolean responds(PciAddress address) {
        var vendor = files.head(Sysfs.attribute(address, "config"), 2).orElse(null);
        return !Arrays.equals(vendor, new byte[] {-1, -1});
    }

    private Set<String> nodes(PciAddress address) {
        var nodes = new TreeSet<String>();
        files.list(Sysfs.attribute(address, "drm")).forEach(name -> nodes.add("/dev/dri/" + name));
        files.list(Sysfs.attribute(address, "vfio-dev")).forEach(name -> nodes.add("/dev/vfio/devices/" + name));
        files.children(Sysfs.attribute(address, "sound"))
                .flatMap(card -> files.list(card).stream())
                .filter(name -> name.matches("(control|hw|pcm)C[0-9].*"))
                .forEach(name -> nodes.add("/dev/snd/" + name));
        return nodes;
    }

    private int required(PciAddress address, String name) {
        return files.number(Sysfs.attribute(address, name), files.requiredText(Sysfs.attribute(address, name)));
    }

    private <T> Optional<T> unlessUnplugged(PciAddress address, Supplier<T> reading) {
        try {
            return Optional.of(reading.get());
        } catch (UncheckedIOException e) {
            if (files.exists(Sysfs.DEVICES + "/" + address)) {
                throw e;
            }
            return Optional.empty();
        }
    }
}
