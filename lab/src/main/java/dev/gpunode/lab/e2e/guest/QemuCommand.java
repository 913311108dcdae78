package dev.gpunode.lab.e2e.guest;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.lab.process.Loopback;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** QEMU's command line. It emulates the processor, so it needs neither KVM nor root. */
final class QemuCommand {
    static final String GUEST_ADDRESS = "10.0.2.15";
    static final String RELAY_ADDRESS = "10.0.2.100";

    private final List<String> words = new ArrayList<>(List.of("qemu-system-x86_64", "-nodefaults", "-no-reboot"));

    private QemuCommand() {}

    static List<String> of(GuestImage image, GuestOptions options, Path monitor, Path commands) {
        var command = new QemuCommand();
        command.machine(image, options);
        command.cards();
        command.add("-chardev", socket("monitor", monitor));
        command.add("-mon", "monitor,mode=control");
        command.add("-chardev", socket("commands", commands));
        command.add("-device", "virtio-serial-pci");
        command.add("-device", "virtserialport,chardev=commands,name=commands");
        for (int i = 0; i < options.shares().size(); i++) {
            var share = options.shares().get(i);
            command.add(
                    "-virtfs",
                    "local,readonly=%s,security_model=none,multidevs=remap,mount_tag=%s,path=%s"
                            .formatted(share.writable() ? "off" : "on", shareTag(i), escaped(share.directory())));
        }
        options.port().ifPresent(port -> command.network(image, port));
        return List.copyOf(command.words);
    }

    static String shareTag(int index) {
        return "share" + index;
    }

    private void machine(GuestImage image, GuestOptions options) {
        add("-machine", "q35,accel=tcg");
        add("-m", String.valueOf(options.memoryMiB()));
        add("-display", "none");
        add("-serial", "stdio");
        add("-kernel", image.kernel().toString());
        add("-initrd", image.initramfs().toString());
        // On a busy machine the emulated timer is late, and the kernel's check of it would panic.
        // The rate of the TSC is measured at boot, when it may be busy too; the HPET keeps this machine's time.
        var timers = "no_timer_check clocksource=hpet";
        add(
                "-append",
                "console=ttyS0 quiet panic=-1 %s intel_iommu=%s".formatted(timers, options.iommu() ? "on" : "off"));
        add("-device", "intel-iommu,intremap=on,caching-mode=on");
    }

    private void cards() {
        var json = new ObjectMapper();
        add("-audiodev", "none,id=silence");
        for (var card : Card.values()) {
            add("-device", card.rootPort());
            card.functions()
                    .forEach(each -> add("-device", json.valueToTree(each).toString()));
            add("-device", json.valueToTree(card.codec()).toString());
        }
        // The one emulated device with SR-IOV. The script sriov-card turns it into a GPU.
        add("-device", "pcie-root-port,id=port3,chassis=3,slot=3,addr=4");
        add("-device", "nvme-subsys,id=disks");
        add("-device", "nvme,bus=port3,serial=1,subsys=disks,sriov_max_vfs=4,sriov_vq_flexible=8,sriov_vi_flexible=4");
    }

    /** A guestfwd to a socket would carry only one connection. A guestfwd to a command starts the command for each connection. */
    private void network(GuestImage image, int port) {
        var relay = "%s nc %s %d".formatted(Guest.quote(escaped(image.busybox())), Loopback.ADDRESS, port);
        add(
                "-netdev",
                "user,id=net,restrict=on,ipv6=off,guestfwd=tcp:%s:%d-cmd:%s".formatted(RELAY_ADDRESS, port, relay));
        add("-device", "virtio-net-pci,netdev=net,romfile=");
    }

    private void add(String option, String value) {
        words.add(option);
        words.add(value);
    }

    /** QEMU waits for each socket's client before the guest starts. */
    private static String socket(String id, Path path) {
        return "socket,id=%s,server=on,wait=on,path=%s".formatted(id, escaped(path));
    }

    private static String escaped(Path path) {
        return path.toString().replace(",", ",,");
    }
}
