package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.PciFunction;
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
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads NVIDIA's PCI functions, and whatever shares an IOMMU group with them, from sysfs. */
record PciReader(HostFiles files, List<Vfio.Alias> vfioAliases) {
    static final String DEVICES = "sys/bus/pci/devices";
    static final String DRIVERS = "sys/bus/pci/drivers";

    static String attribute(Object address, String name) {
        return DEVICES + "/" + address + "/" + name;
    }

    /** The physical functions with their IOMMU groups, and those of two vendors. */
    record Bus(Map<PciAddress, Optional<Integer>> groups, List<PciAddress> nvidia, List<PciAddress> connectX) {}

    Bus scan() {
        var groups = new TreeMap<PciAddress, Optional<Integer>>();
        var nvidia = new ArrayList<PciAddress>();
        var connectX = new ArrayList<PciAddress>();
        for (var name : files.list(DEVICES)) {
            // A virtual function can carry its parent's ids.
            if (!files.exists(attribute(name, "physfn")) && name.matches(PciAddress.SYNTAX)) {
                var address = PciAddress.parse(name);
                unlessUnplugged(address, () -> required(address, "vendor")).ifPresent(vendor -> {
                    groups.put(address, group(address));
                    if (vendor == DeviceId.NVIDIA) {
                        nvidia.add(address);
                    } else if (vendor == NvSwitch.BRIDGE_VENDOR) {
                        connectX.add(address);
                    }
                });
            }
        }
        return new Bus(groups, nvidia, connectX);
    }

    List<PciFunction> functions(Bus bus, List<PciAddress> bridges) {
        var groups = bus.groups();
        var wanted = new HashSet<>(
                Stream.concat(bus.nvidia().stream(), bridges.stream()).toList());
        var shared = wanted.stream()
                .flatMap(a -> groups.getOrDefault(a, Optional.empty()).stream())
                .toList();
        return groups.entrySet().stream()
                .filter(e -> wanted.contains(e.getKey())
                        || e.getValue().filter(shared::contains).isPresent())
                .flatMap(e ->
                        unlessUnplugged(
                                e.getKey(),
                                () -> function(e.getKey(), e.getValue().orElse(null)))
                                .stream())
                .toList();
    }

    private PciFunction function(PciAddress address, @Nullable Integer group) {
        // In its unsafe no-IOMMU mode, VFIO makes up a group that isolates nothing. Linux, drivers/vfio/group.c.
        boolean madeUp = group != null
                && files.text("sys/kernel/iommu_groups/" + group + "/name")
                        .filter("vfio-noiommu"::equals)
                        .isPresent();
        var driver = files.linkedName(attribute(address, "driver")).orElse(null);
        var information =
                Nvidia.DRIVER.equals(driver) ? files.text(Nvidia.informationPath(address)) : Optional.<String>empty();
        // With no index to ask, a variant driver that is already bound is taken to be the right one.
        var vfioModule = files.text(attribute(address, "modalias"))
                .flatMap(modalias -> Vfio.bestModule(modalias, vfioAliases))
                .orElse(driver != null && Vfio.isDriver(driver) ? driver.replace('-', '_') : Vfio.MODULE);
        boolean enabled = files.number(attribute(address, "enable")).orElse(0) > 0;
        var nodes = nodes(address, information);
        if (madeUp) {
            nodes.add("/dev/vfio/noiommu-" + group);
        }
        return new PciFunction(
                address,
                new DeviceId(required(address, "vendor"), required(address, "device")),
                required(address, "class"),
                driver,
                driver == null
                        ? null
                        : files.linkedName(DRIVERS + "/" + driver + "/module").orElse(null),
                vfioModule,
                madeUp ? null : group,
                responds(address) && !isLeavingNvidia(address, driver),
                enabled,
                virtualFunctions(address, driver != null || !enabled),
                nodes,
                information.flatMap(Nvidia::uuidIn).orElse(null));
    }

    /** sriov_numvfs blocks its reader while an unbind, or the removal of a function, waits for a holder. The links do not. */
    private int virtualFunctions(PciAddress address, boolean settled) {
        if (!files.exists(attribute(address, "sriov_numvfs"))) {
            return 0;
        }
        int links = (int) files.list(DEVICES + "/" + address).stream()
                .filter(name -> name.startsWith("virtfn"))
                .count();
        return links == 0 && settled
                ? files.number(attribute(address, "sriov_numvfs")).orElse(0)
                : links;
    }

    /**
     * The kernel removes the driver's link first, and NVIDIA's driver then waits for the GPU's users before it removes the
     * GPU's directory under /proc. Any write to the function would wait with it.
     */
    private boolean isLeavingNvidia(PciAddress address, @Nullable String driver) {
        return driver == null
                && files.exists(Nvidia.informationPath(address))
                && files.linkedName(attribute(address, "driver")).isEmpty();
    }

    /** sysfs keeps the ids of a device that has fallen off the bus, but its configuration space reads as all ones. */
    private boolean responds(PciAddress address) {
        return files.head(attribute(address, "config"), 2)
                .map(vendor -> !Arrays.equals(vendor, new byte[] {-1, -1}))
                .orElse(true);
    }

    private Set<String> nodes(PciAddress address, Optional<String> information) {
        var nodes = new TreeSet<String>();
        files.list(attribute(address, "drm")).forEach(name -> nodes.add("/dev/dri/" + name));
        files.list(attribute(address, "vfio-dev")).forEach(name -> nodes.add("/dev/vfio/devices/" + name));
        for (var card : files.list(attribute(address, "sound"))) {
            files.list(attribute(address, "sound/" + card)).stream()
                    .filter(name -> name.matches("(control|hw|pcm)C[0-9].*"))
                    .forEach(name -> nodes.add("/dev/snd/" + name));
        }
        information.flatMap(Nvidia::nodeIn).ifPresent(nodes::add);
        return nodes;
    }

    private Optional<Integer> group(PciAddress address) {
        var link = attribute(address, "iommu_group");
        return files.linkedName(link).map(name -> files.number(link, name));
    }

    private int required(PciAddress address, String name) {
        return files.number(attribute(address, name), files.requiredText(attribute(address, name)));
    }

    private <T> Optional<T> unlessUnplugged(PciAddress address, Supplier<T> reading) {
        try {
            return Optional.of(reading.get());
        } catch (UncheckedIOException e) {
            if (files.exists(DEVICES + "/" + address)) {
                throw e;
            }
            return Optional.empty();
        }
    }
}
