package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.gpunode.lab.simulator.host.PciDriver.Kind;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.regex.Pattern;

/** Renders the kernel's state as {@code /sys}, and connects each writable attribute to its rule. */
final class Sysfs {
    static final Tree.File WRITE_ONLY = new Tree.File("");
    private static final int MAX_FIRMWARE_PATH_LENGTH = 255;
    private static final Pattern ID = Pattern.compile("\\s*(\\p{XDigit}{1,4})\\s+(\\p{XDigit}{1,4})\\s*");

    private final Tree tree;
    private final Kernel kernel;
    private final PciBus bus;

    Sysfs(Tree tree, Kernel kernel) {
        this.tree = tree;
        this.kernel = kernel;
        this.bus = kernel.bus;
    }

    void render() {
        List.of("bus/pci/devices", "kernel/iommu_groups", "class/iommu", "class/graphics", "module")
                .forEach(directory -> tree.directory("sys/" + directory));
        if (kernel.hardware.iommu()) {
            tree.directory("sys/devices/virtual/iommu/dmar0");
            tree.link("sys/class/iommu/dmar0", "sys/devices/virtual/iommu/dmar0");
        }
        tree.attribute("sys/bus/pci/drivers_probe", WRITE_ONLY, value -> completedFuture(bus.probe(word(value))));
        tree.attribute(
                "sys/bus/pci/rescan", WRITE_ONLY, flag(on -> on ? kernel.hotPlug.rescan() : completedFuture(Errno.OK)));
        bus.drivers().forEach(this::driver);
        bus.devices().forEach(this::device);
        kernel.modules.loaded().forEach(this::module);
        consoles();
        firmwarePath();
    }

    /** Only these devices, and any driver or setting that the path names. */
    void renderAround(String path, List<Device> devices) {
        bus.drivers().stream()
                .filter(driver -> path.contains("/drivers/" + driver.name() + "/"))
                .forEach(this::driver);
        devices.forEach(this::device);
        if (path.contains("firmware_class")) {
            firmwarePath();
        }
    }

    /** The value is kept up to its first NUL, a newline included. */
    private void firmwarePath() {
        tree.attribute(
                "sys/module/firmware_class/parameters/path", new Tree.File(kernel.firmwarePath + "\n"), value -> {
                    var path = value.split("\0", -1)[0];
                    if (path.length() > MAX_FIRMWARE_PATH_LENGTH) {
                        return completedFuture(Errno.ENOSPC);
                    }
                    kernel.firmwarePath = path;
                    return completedFuture(Errno.OK);
                });
    }

    private void driver(PciDriver driver) {
        var directory = directory(driver);
        tree.attribute(directory + "/bind", WRITE_ONLY, value -> bus.bind(driver, word(value)));
        tree.attribute(directory + "/unbind", WRITE_ONLY, value -> bus.unbind(driver, word(value)));
        tree.attribute(directory + "/new_id", WRITE_ONLY, id(id -> bus.addId(driver, id)));
        tree.attribute(directory + "/remove_id", WRITE_ONLY, id(id -> bus.removeId(driver, id)));
        if (kernel.modules.isLoaded(driver.module())) {
            tree.link(directory + "/module", "sys/module/" + driver.module());
            tree.link("sys/module/%s/drivers/pci:%s".formatted(driver.module(), driver.name()), directory);
        }
    }

    private void device(Device device) {
        var directory = directory(device);
        identity(directory, device);
        tree.link("sys/bus/pci/devices/" + device.address(), directory);
        tree.line(directory + "/enable", device.enabled() ? 1 : 0);
        tree.attribute(
                directory + "/driver_override",
                device.locked()
                        ? new Tree.Blocked()
                        : new Tree.File(Objects.requireNonNullElse(device.override, "(null)") + "\n"),
                value -> bus.override(device, value.split("[\n\0]", -1)[0]));
        tree.attribute(
                directory + "/remove",
                WRITE_ONLY,
                flag(on -> on ? kernel.hotPlug.remove(device) : completedFuture(Errno.OK)));
        device.linkedDriver().ifPresent(driver -> {
            tree.link(directory + "/driver", directory(driver));
            tree.link(directory(driver) + "/" + device.address(), directory);
        });
        if (kernel.hardware.iommu()) {
            var group = "sys/kernel/iommu_groups/" + device.function.iommuGroup();
            tree.link(directory + "/iommu_group", group);
            tree.link(group + "/devices/" + device.address(), directory);
        }
        if (device.isGpu() || device.function.classCode() == PciFunction.BRIDGE) {
            pcieLink(directory, device);
        }
        if (bus.hasDrm(device)) {
            DeviceNode.drmNames(device).forEach(name -> tree.directory(directory + "/drm/" + name));
        }
        if (device.isOn(Kind.SOUND)) {
            DeviceNode.soundNames(device)
                    .forEach(name -> tree.directory("%s/sound/card%d/%s".formatted(directory, device.minor, name)));
        }
        if (device.isOn(Kind.VFIO)) {
            tree.directory(directory + "/vfio-dev/vfio" + device.minor);
        }
    }

    /** These files belong to the PCI core, so they exist under every driver. An idle link slows down. */
    private void pcieLink(String directory, Device device) {
        for (var kind : PcieError.values()) {
            tree.file(directory + "/" + kind.file, kind.content(kernel.health.pcieErrors(device.address(), kind)));
        }
        // A register of a device that does not answer reads as all ones, and the width has six bits.
        tree.line(directory + "/current_link_width", device.fallenOff ? 63 : kernel.health.linkWidth(device.address()));
        tree.line(directory + "/max_link_width", DeviceHealth.FULL_WIDTH);
        tree.file(directory + "/current_link_speed", "2.5 GT/s PCIe\n");
        tree.file(directory + "/max_link_speed", "16.0 GT/s PCIe\n");
    }

    /** The ids were cached at discovery; only {@code config} asks the device itself. */
    private void identity(String directory, Device device) {
        var function = device.function;
        int code = function.classCode();
        tree.line(directory + "/vendor", "0x%04x".formatted(function.vendor()));
        tree.line(directory + "/device", "0x%04x".formatted(function.device()));
        tree.line(directory + "/class", "0x%06x".formatted(code));
        tree.line(directory + "/numa_node", -1);
        tree.line(
                directory + "/modalias",
                "pci:v%08Xd%08Xsv%08Xsd00000000bc%02Xsc%02Xi%02X"
                        .formatted(
                                function.vendor(),
                                function.device(),
                                function.vendor(),
                                code >> 16,
                                (code >> 8) & 0xff,
                                code & 0xff));
        var header = bytes(function.vendor(), 2) + bytes(function.device(), 2) + "\0".repeat(5) + bytes(code, 3);
        if (device.isVirtual()) {
            header = "\u00ff".repeat(4) + header.substring(4);
        }
        tree.file(directory + "/config", device.fallenOff ? "\u00ff".repeat(64) : header + "\0".repeat(52));
        if (function.isSwitchBridge()) {
            // Binary records, of which only some functions have the mark. Source: gpu-driver-container,
            // _assert_nvlink5_system.
            var field = function.address().endsWith(".0") ? "SMDL=SW_MNG" : "MODL=C7010Z";
            tree.file(directory + "/vpd", "\u0082\3\0CX7\u0090\16\0VA\13" + field + "x");
        }
        if (code == PciFunction.VGA) {
            tree.line(directory + "/boot_vga", kernel.console.isOn(device) ? 1 : 0);
        }
    }

    private void module(KernelModule module) {
        var name = module.name();
        var directory = "sys/module/" + name;
        tree.line(directory + "/initstate", kernel.modules.isGoing(name) ? "going" : "live");
        tree.line(directory + "/refcnt", kernel.modules.references(name));
        if (name.startsWith(KernelModule.NVIDIA)) {
            tree.line(directory + "/version", kernel.modules.nvidiaVersion());
        }
        if (!name.equals(KernelModule.NVIDIA)) {
            kernel.modules
                    .parametersOf(name)
                    .forEach((key, value) -> tree.line(directory + "/parameters/" + key, value));
        }
        tree.directory(directory + "/holders");
        kernel.modules.holders(name).forEach(user -> tree.link(directory + "/holders/" + user, "sys/module/" + user));
    }

    private void consoles() {
        var console = kernel.console;
        var owner = console.onFirmwareFramebuffer()
                ? "sys/devices/platform/efi-framebuffer.0"
                : console.drmDevice(bus).map(Sysfs::directory).orElse(null);
        tree.line(virtualConsole(0, "(S) dummy device") + "/bind", owner != null && console.bound() ? 0 : 1);
        if (owner == null) {
            return;
        }
        tree.link(owner + "/graphics/fb0/device", owner);
        tree.link("sys/class/graphics/fb0", owner + "/graphics/fb0");
        tree.attribute(
                virtualConsole(1, "(M) frame buffer device") + "/bind",
                new Tree.File(console.bound() ? "1\n" : "0\n"),
                flag(on -> {
                    console.bind(on);
                    return completedFuture(Errno.OK);
                }));
    }

    private String virtualConsole(int number, String name) {
        var directory = "sys/devices/virtual/vtconsole/vtcon" + number;
        tree.line(directory + "/name", name);
        tree.link("sys/class/vtconsole/vtcon" + number, directory);
        return directory;
    }

    private static String directory(PciDriver driver) {
        return "sys/bus/pci/drivers/" + driver.name();
    }

    static String directory(Device device) {
        var bridge = device.function.bridge();
        var top = bridge.orElse(device.address());
        return "sys/devices/pci%s/%s%s"
                .formatted(top.substring(0, 7), top, bridge.isPresent() ? "/" + device.address() : "");
    }

    /** The kernel accepts one newline after a name, and nothing else. */
    static String word(String value) {
        return value.replaceFirst("(?s)\0.*", "").replaceFirst("\n\\z", "");
    }

    static Tree.Store flag(Function<Boolean, CompletableFuture<Errno>> action) {
        return value ->
                word(value).matches("\\d+") ? action.apply(!word(value).matches("0+")) : completedFuture(Errno.EINVAL);
    }

    private static Tree.Store id(Function<PciDriver.DeviceMatch, Errno> action) {
        return value -> {
            var fields = ID.matcher(value);
            return completedFuture(
                    fields.matches()
                            ? action.apply(new PciDriver.DeviceMatch(
                                    Integer.parseInt(fields.group(1), 16),
                                    Integer.parseInt(fields.group(2), 16),
                                    PciDriver.ANY))
                            : Errno.EINVAL);
        };
    }

    private static String bytes(int value, int count) {
        var littleEndian = new StringBuilder();
        for (int i = 0; i < count; i++) {
            littleEndian.append((char) ((value >> (8 * i)) & 0xff));
        }
        return littleEndian.toString();
    }
}
