package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;

/** Renders the kernel's state as {@code /proc}. */
final class Procfs {
    static final int NVIDIA_MAJOR = 195;

    /** The kernel assigns it as the module loads. */
    static final int UVM_MAJOR = 509;

    private static final String VFIO_DEVICE = "anon_inode:[vfio-device]";
    private static final int COMM_LENGTH = 15;

    private final Tree tree;
    private final Kernel kernel;

    Procfs(Tree tree, Kernel kernel) {
        this.tree = tree;
        this.kernel = kernel;
    }

    void render(Set<String> deviceNodes) {
        tree.line("proc/sys/kernel/osrelease", KernelModule.RELEASE);
        tree.line("proc/sys/kernel/random/boot_id", kernel.bootId);
        if (kernel.modules.isLoaded(KernelModule.NVIDIA)) {
            tree.directory("proc/driver/nvidia/gpus");
            tree.line(
                    "proc/driver/nvidia/version",
                    "NVRM version: NVIDIA UNIX x86_64 Kernel Module  " + kernel.modules.nvidiaVersion());
            tree.file("proc/driver/nvidia/params", parameters());
            kernel.bus.on(PciDriver.Kind.NVIDIA).forEach(this::gpu);
        }
        tree.file("proc/devices", devices());
        tree.file("proc/1/mountinfo", kernel.mounts.mountinfo());
        tree.file("proc/1/ns/mnt", "");
        kernel.processes.all().forEach(process -> process(process, deviceNodes));
    }

    /** The driver prints its parameters without their prefix. A real one also lists those that have their default. */
    private String parameters() {
        var lines = new StringBuilder();
        kernel.modules
                .parametersOf(KernelModule.NVIDIA)
                .forEach((name, value) -> lines.append(name.replaceFirst("^NVreg_", "") + ": " + value + "\n"));
        return lines.toString();
    }

    /** The names are those of nvidia-container-toolkit's internal/info/proc/devices. */
    private String devices() {
        return "Character devices:\n  1 mem\n"
                + (kernel.modules.isLoaded(KernelModule.NVIDIA)
                        ? NVIDIA_MAJOR + " nvidia\n" + NVIDIA_MAJOR + " nvidiactl\n"
                        : "")
                + (kernel.modules.isLoaded("nvidia_uvm") ? UVM_MAJOR + " nvidia-uvm\n" : "")
                + "\nBlock devices:\n259 blkext\n";
    }

    void gpu(Device gpu) {
        var directory = "proc/driver/nvidia/gpus/" + gpu.address();
        tree.line(
                directory + "/information",
                "Model: \t\t Simulated GPU\nGPU UUID: \t %s\nBus Location: \t %s\nDevice Minor: \t %d"
                        .formatted(Gpu.uuidAt(gpu.address()), gpu.address(), gpu.minor));
        if (!Mig.profiles(gpu).isEmpty()) {
            capabilities(gpu);
        }
        // A refused lock is not an error. Only reading the file back shows it.
        tree.attribute(directory + "/unbindLock", new Tree.File(gpu.unbindLock ? "1\n" : "0\n"), Sysfs.flag(on -> {
            gpu.unbindLock = on && (gpu.unbindLock || !kernel.bus.held(gpu));
            return completedFuture(Errno.OK);
        }));
    }

    private void capabilities(Device gpu) {
        var directory = "proc/driver/nvidia/capabilities/gpu" + gpu.minor + "/mig";
        tree.directory(directory);
        for (var instance : gpu.instances) {
            tree.line(directory + "/gi" + instance.id() + "/access", "DeviceFileMode: 292");
            if (instance.hasCompute) {
                tree.line(directory + "/gi" + instance.id() + "/ci0/access", "DeviceFileMode: 292");
            }
        }
    }

    private void process(Processes.Running running, Set<String> deviceNodes) {
        var process = running.process();
        var directory = "proc/" + running.pid();
        var descriptors = new ArrayList<>(Collections.nCopies(3, "socket:[" + (20_000 + running.pid()) + "]"));
        var mappings = new ArrayList<>(List.of("/usr/bin/" + process.command()));
        for (var node : running.nodes()) {
            var name = node.path() + (deviceNodes.contains(node.path()) ? "" : " (deleted)");
            boolean vfio = node.vfioGroup().isPresent();
            var devices = vfio
                    ? Collections.nCopies(
                            (int) node.devices().stream()
                                    .map(Device::gpu)
                                    .distinct()
                                    .count(),
                            VFIO_DEVICE)
                    : List.of(name);
            if (process.open().contains(node.path())) {
                descriptors.addAll(vfio ? List.of("/dev/vfio/vfio", name) : List.of());
                descriptors.addAll(devices);
            }
            if (process.mapped().contains(node.path())) {
                mappings.addAll(devices);
            }
        }
        var command = process.command();
        var comm = command.substring(0, Math.min(COMM_LENGTH, command.length()));
        tree.line(directory + "/comm", comm);
        tree.line(
                directory + "/stat",
                "%d (%s) S%s %d 0 0"
                        .formatted(running.pid(), comm, " 0".repeat(18), Processes.startTime(running.pid())));
        tree.line(directory + "/cgroup", "0::" + process.cgroup());
        tree.file(directory + "/maps", maps(mappings));
        for (int fd = 0; fd < descriptors.size(); fd++) {
            tree.put(directory + "/fd/" + fd, new Tree.Link(descriptors.get(fd)));
        }
    }

    /** The first mapping is the program; the rest are shared mappings of devices. */
    private static String maps(List<String> names) {
        var lines = new StringBuilder();
        for (int i = 0; i < names.size(); i++) {
            long start = 0x7f0000000000L + i * 0x100000L;
            var fields = "%x-%x %s 00000000 %s %d"
                    .formatted(start, start + 0x1000, i == 0 ? "r-xp" : "rw-s", i == 0 ? "103:02" : "00:05", 900 + i);
            lines.append("%-72s %s\n".formatted(fields, names.get(i)));
        }
        return lines.toString();
    }
}
