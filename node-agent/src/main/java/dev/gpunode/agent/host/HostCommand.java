package dev.gpunode.agent.host;

import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.HostWrite;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * A program that changes the host.
 *
 * @param input its standard input
 */
public record HostCommand(List<String> arguments, String input) {
    /** What is in the directory is moved across, never deleted. */
    private static final String RENEW = """
            set -e
            mkdir -p "$1" "$1.$$"
            for entry in "$1"/* "$1"/.[!.]*; do
              if [ -e "$entry" ] || [ -L "$entry" ]; then mv "$entry" "$1.$$/"; fi
            done
            rmdir "$1"
            mv -T "$1.$$" "$1"
            rm -f "$2"
            if [ -n "$3" ]; then mkdir -p "${3%/*}"; : >"$3"; fi
            """;

    private static final int NO_SUCH_UNIT = 5;
    private static final List<String> MODPROBE_PLACES =
            List.of("/usr/sbin/modprobe", "/sbin/modprobe", "/usr/bin/modprobe");
    private static final List<String> MODPROBE_SETTINGS = List.of("etc/modprobe.d", "run/modprobe.d", "lib/modprobe.d");

    public static HostCommand of(HostWrite write, HostFiles files) {
        if (write instanceof HostWrite.SetOverride set) {
            // An empty write succeeds and clears nothing; a newline clears.
            return sysfs(
                    files,
                    PciReader.attribute(set.address(), "driver_override"),
                    Objects.requireNonNullElse(set.driver(), ""));
        }
        if (write instanceof HostWrite.SetUnbindLock lock) {
            return sysfs(files, Nvidia.unbindLockPath(lock.address()), lock.taken() ? 1 : 0);
        }
        if (write instanceof HostWrite.Unbind unbind) {
            return sysfs(files, PciReader.DRIVERS + "/" + unbind.driver() + "/unbind", unbind.address());
        }
        if (write instanceof HostWrite.CreateDeviceNode create) {
            var node = create.node();
            return inHostNamespace(
                    files,
                    "mknod",
                    "-m",
                    "666",
                    node.path(),
                    "c",
                    String.valueOf(node.major()),
                    String.valueOf(node.minor()));
        }
        if (write instanceof HostWrite.Bind bind) {
            return sysfs(files, PciReader.DRIVERS + "/" + bind.driver() + "/bind", bind.address());
        }
        return write instanceof HostWrite.Switch turn ? ofSwitch(turn, files) : ofDivision(write, files);
    }

    /** Only a driver container's root is a whole system. A host's driver that lies apart runs on the host's own. */
    static HostCommand inDriverRoot(HostFiles files, String driverRoot, String program, List<String> arguments) {
        boolean managed = driverRoot.equals(ResolvedStack.MANAGED_DRIVER_ROOT);
        var root = managed ? files.path(DriverFiles.ROOT) : files.root();
        var path = managed || driverRoot.equals("/") || program.startsWith("/")
                ? program
                : Nvidia.PROGRAM_DIRECTORIES.stream()
                        .map(directory -> driverRoot + "/" + directory + "/" + program)
                        .filter(files::exists)
                        .findFirst()
                        .orElse(program);
        return new HostCommand(
                Stream.concat(Stream.of("chroot", root.toString(), path), arguments.stream())
                        .toList(),
                "");
    }

    private static HostCommand ofDivision(HostWrite write, HostFiles files) {
        if (write instanceof HostWrite.RunTool tool) {
            return inDriverRoot(files, tool.driverRoot(), tool.program(), tool.arguments());
        }
        if (write instanceof HostWrite.CreateMdev create) {
            return sysfs(
                    files,
                    PciReader.attribute(create.parent(), VgpuReader.MDEV_TYPES + "/" + create.typeId() + "/create"),
                    create.uuid());
        }
        if (write instanceof HostWrite.RemoveMdev remove) {
            return sysfs(files, VgpuReader.MDEVS + "/" + remove.uuid() + "/remove", 1);
        }
        if (write instanceof HostWrite.SetVgpuType set) {
            return sysfs(files, PciReader.attribute(set.function(), VgpuReader.CURRENT_TYPE), set.typeId());
        }
        return write instanceof HostWrite.RemoveFunctions remove
                ? sysfs(files, PciReader.attribute(remove.gpu(), "sriov_numvfs"), 0)
                : ofTeardown(write, files);
    }

    private static HostCommand ofTeardown(HostWrite write, HostFiles files) {
        if (write instanceof HostWrite.Kill kill) {
            return inHostNamespace(files, "kill", "-KILL", String.valueOf(kill.pid()));
        }
        if (write instanceof HostWrite.Isolate isolate) {
            return inHostNamespace(
                    files, "mount", "--make-rslave", isolate.mount().point());
        }
        if (write instanceof HostWrite.Unmount unmount) {
            return inHostNamespace(files, "umount", "-l", unmount.mount().point());
        }
        if (write instanceof HostWrite.RenewDriverRoot renew) {
            var gate = renew.openGate() ? "/" + DriverFiles.GATE : "";
            return inHostNamespace(
                    files,
                    "sh",
                    "-c",
                    RENEW,
                    "renew",
                    ResolvedStack.MANAGED_DRIVER_ROOT,
                    "/" + DriverFiles.STARTED,
                    gate);
        }
        if (write instanceof HostWrite.Remove remove) {
            return new HostCommand(
                    List.of("rm", "-f", "--", files.path(remove.path()).toString()), "");
        }
        if (write instanceof HostWrite.EndPersistence end) {
            return inDriverRoot(
                    files,
                    ResolvedStack.MANAGED_DRIVER_ROOT,
                    Nvidia.SMI,
                    List.of("-i", end.address().toString(), "-pm", "0"));
        }
        if (write instanceof HostWrite.ClearFirmwarePath) {
            // An empty write changes nothing, and a newline is stored. Only a NUL gives the state at boot.
            return new HostCommand(
                    sysfs(files, DriverFiles.FIRMWARE_SETTING, "").arguments(), "\0");
        }
        throw new IllegalArgumentException("no command for " + write);
    }

    /**
     * An unmount made in the pod would leave the host's copy. In the host's namespace the image is out of sight, and the host
     * may have no tools, so a static BusyBox is reached through the agent's own root.
     */
    private static HostCommand inHostNamespace(HostFiles files, String... applet) {
        var busybox = "/proc/" + ProcessHandle.current().pid() + "/root/usr/bin/busybox";
        var enter = Stream.of("nsenter", "--mount=" + files.path("proc/1/ns/mnt"), busybox);
        return new HostCommand(Stream.concat(enter, Stream.of(applet)).toList(), "");
    }

    private static HostCommand ofSwitch(HostWrite.Switch turn, HostFiles files) {
        var name = turn.user().name();
        return switch (turn.user().kind()) {
            case SERVICE ->
                new HostCommand(
                        List.of("chroot", files.root().toString(), "systemctl", turn.on() ? "start" : "stop", name),
                        "");
            case CONSOLE -> sysfs(files, ConsoleReader.CONSOLES + "/" + name + "/bind", turn.on() ? 1 : 0);
            case MODULE -> turn.on() ? modprobe(files, name) : new HostCommand(List.of("rmmod", name), "");
        };
    }

    /** A unit may have been uninstalled since it was stopped, and a firmware framebuffer does not outlive VFIO. */
    public static boolean isSkippable(HostWrite write, int exitStatus) {
        return write instanceof HostWrite.Switch turn
                && turn.on()
                && (turn.user().kind() == HostGpuClient.Kind.CONSOLE
                        || (turn.user().kind() == HostGpuClient.Kind.SERVICE && exitStatus == NO_SUCH_UNIT));
    }

    /** dd makes exactly one write, and reports the kernel's error in words. */
    private static HostCommand sysfs(HostFiles files, String attribute, Object value) {
        return new HostCommand(
                List.of("dd", "of=" + files.path(attribute), "conv=notrunc", "status=none"), value + "\n");
    }

    /** Only the host's own modprobe can follow its absolute links and run its install lines, as Debian's NVIDIA packages need. */
    private static HostCommand modprobe(HostFiles files, String module) {
        var own = MODPROBE_PLACES.stream().filter(files::exists).findFirst();
        if (own.isPresent()) {
            return new HostCommand(List.of("chroot", files.root().toString(), own.get(), module), "");
        }
        var arguments = new ArrayList<>(List.of("modprobe", "-d", files.root().toString()));
        MODPROBE_SETTINGS.stream()
                .filter(files::exists)
                .forEach(directory ->
                        arguments.addAll(List.of("-C", files.path(directory).toString())));
        arguments.add(module);
        return new HostCommand(arguments, "");
    }
}
