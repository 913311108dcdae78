package dev.gpunode.agent.host;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.plan.step.HostWrite;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The program that carries out a {@link HostWrite}.
 *
 * @param input its standard input
 * @param receipt the id under which its result is left in the {@link ReceiptFile}
 */
public record HostCommand(
        List<String> arguments, String input, @Nullable String receipt) {
    /**
     * Runs in the mount namespace of the host. Its argument is the root that the agent was given.
     *
     * <p>systemd starts reboot.target on signal 39, which is SIGRTMIN+5. Its handling of Ctrl-Alt-Del is often turned off. Any other
     * init gets the SIGINT of Ctrl-Alt-Del, but only if it has told the kernel that it handles that. Talos would power off on SIGTERM.
     * The status of read is ignored, because a shell reads byte by byte, and such a sysctl then ends after its first byte.
     */
    private static final String REBOOT = """
            refuse() { echo "$1"; exit 1; }
            [ /proc/1/root -ef "$1" ] || refuse 'the directory of --host-root is not the root of process 1'
            [ /proc/1/ns/pid -ef /proc/self/ns/pid ] || refuse 'the agent is not in the PID namespace of its host; its pod needs hostPID'
            if [ -d /run/systemd/system ]; then
              kill -39 1
            elif read -r hard </proc/sys/kernel/ctrl-alt-del; [ "$hard" = 0 ]; then
              kill -INT 1
            else
              refuse 'process 1 is not systemd and does not handle Ctrl-Alt-Del, so it cannot be asked for a clean reboot'
            fi
            """;

    private static final int NO_SUCH_UNIT = 5;
    private static final List<String> MODPROBE_PATHS =
            List.of("/usr/sbin/modprobe", "/sbin/modprobe", "/usr/bin/modprobe");
    private static final List<String> MODPROBE_SETTINGS = List.of("etc/modprobe.d", "run/modprobe.d", "lib/modprobe.d");

    public static HostCommand of(HostWrite write, HostFiles files) {
        return write.accept(new Commands(files));
    }

    /** Asks the host's init to reboot. The shell is the agent's own, so the host needs no program. */
    public static HostCommand reboot(HostFiles files) {
        return new Commands(files)
                .runInHostNamespace(List.of("sh", "-c", REBOOT, "gpunode-reboot", ownRoot() + files.root()));
    }

    /** The agent's own root directory, as a process in another mount namespace reaches it. */
    private static String ownRoot() {
        return "/proc/" + ProcessHandle.current().pid() + "/root";
    }

    /** A unit may have been uninstalled since it was stopped, and a firmware framebuffer does not return after VFIO. */
    public static boolean isSkippable(HostWrite write, int exitStatus) {
        return write instanceof HostWrite.Switch turn
                && turn.on()
                && switch (turn.user().kind()) {
                    case CONSOLE -> true;
                    case SERVICE -> exitStatus == NO_SUCH_UNIT;
                    case MODULE -> false;
                };
    }

    record Commands(HostFiles files) implements HostWrite.Visitor<HostCommand> {
        /** dd makes exactly one write, and prints the kernel's error message. */
        @Override
        public HostCommand writeAttribute(String path, String content) {
            return new HostCommand(
                    List.of("dd", "of=" + files.path(path), "conv=notrunc", "status=none"), content, null);
        }

        /**
         * An unmount in the pod would leave the host's copy of the mount. The image is not visible in the host's namespace,
         * and the host may have no tools, so a static BusyBox is reached through the agent's own root.
         */
        @Override
        public HostCommand runInHostNamespace(List<String> command) {
            var busybox = ownRoot() + "/usr/bin/busybox";
            return command(command, "nsenter", "--mount=" + files.path("proc/1/ns/mnt"), busybox);
        }

        /** Only the root of a driver container is a complete system. A host driver in its own directory runs in the host's root. */
        @Override
        public HostCommand runInDriverRoot(String driverRoot, String program, List<String> arguments) {
            if (driverRoot.equals(ResolvedStack.MANAGED_DRIVER_ROOT)) {
                return command(arguments, "chroot", files.path(DriverFiles.ROOT).toString(), program);
            }
            boolean isFoundAsItIs = driverRoot.equals("/") || program.startsWith("/");
            var found = isFoundAsItIs ? Optional.<String>empty() : files.findProgram(driverRoot, program);
            return inHostRoot(found.orElse(program), arguments);
        }

        @Override
        public HostCommand runWithReceipt(String id, String driverRoot, String program, List<String> arguments) {
            return new HostCommand(
                    runInDriverRoot(driverRoot, program, arguments).arguments(), "", id);
        }

        @Override
        public HostCommand switchService(String unit, boolean on) {
            return inHostRoot("systemctl", List.of(on ? "start" : "stop", unit));
        }

        /** Only the host's own modprobe can follow its absolute links and run its install lines, which Debian's packages need. */
        @Override
        public HostCommand switchModule(String module, boolean on) {
            if (!on) {
                return command(List.of(module), "rmmod");
            }
            var own = MODPROBE_PATHS.stream().filter(files::exists).findFirst();
            if (own.isPresent()) {
                return inHostRoot(own.get(), List.of(module));
            }
            var settings = MODPROBE_SETTINGS.stream()
                    .filter(files::exists)
                    .flatMap(directory -> Stream.of("-C", files.path(directory).toString()));
            var arguments = Stream.concat(settings, Stream.of(module)).toList();
            return command(arguments, "modprobe", "-d", files.root().toString());
        }

        @Override
        public HostCommand removeFile(String path) {
            return command(List.of(files.path(path).toString()), "rm", "-f", "--");
        }

        private HostCommand inHostRoot(String program, List<String> arguments) {
            return command(arguments, "chroot", files.root().toString(), program);
        }

        private static HostCommand command(List<String> arguments, String... prefix) {
            return new HostCommand(
                    Stream.concat(Stream.of(prefix), arguments.stream()).toList(), "", null);
        }
    }
}
