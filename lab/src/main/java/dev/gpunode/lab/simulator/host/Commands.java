package dev.gpunode.lab.simulator.host;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Turns a stand-in's command line into a request, and the outcome into the real program's status and error text. A
 * command that names anything outside the simulated host is refused.
 */
final class Commands {
    static final List<String> PROGRAMS = List.of("dd", "modprobe", "rmmod", "chroot", "nsenter");

    /** {@code message} is one line of standard error. */
    record Exit(int status, String message, String output) {
        static final Exit OK = new Exit(0, "");
        static final Exit KILLED = new Exit(137, "");

        Exit(int status, String message) {
            this(status, message, "");
        }
    }

    private final Path root;
    private final Function<Request, Outcome> host;

    /** The root is a real path. */
    Commands(Path root, Function<Request, Outcome> host) {
        this.root = root;
        this.host = host;
    }

    Exit run(Path workingDirectory, String program, List<String> arguments, String input) {
        return switch (program) {
            case "dd" -> dd(workingDirectory, arguments, input);
            case "modprobe" -> modprobe(workingDirectory, arguments);
            case "rmmod" -> rmmod(arguments);
            case "chroot" -> chroot(workingDirectory, arguments);
            case "nsenter" -> nsenter(workingDirectory, arguments);
            default -> failure("%s: the simulated host has no such program", program);
        };
    }

    private Exit dd(Path workingDirectory, List<String> arguments, String input) {
        var operands = new ArrayList<>(arguments);
        operands.removeAll(List.of("conv=notrunc", "status=none"));
        if (operands.size() != 1 || !operands.get(0).startsWith("of=")) {
            return usage("dd of=FILE [conv=notrunc] [status=none]");
        }
        var file = operands.get(0).substring("of=".length());
        var path = onHost(workingDirectory.resolve(file));
        if (path.isEmpty()) {
            return outside("dd", file);
        }
        return ask(
                new Request.Write(path.get(), input),
                outcome -> failure(
                        "dd: %s '%s': %s",
                        outcome.atOpen() ? "failed to open" : "error writing",
                        file,
                        outcome.errno().text()));
    }

    private Exit modprobe(Path workingDirectory, List<String> arguments) {
        var rest = new ArrayDeque<>(arguments);
        var directory = "/";
        while (rest.size() > 2 && List.of("-d", "-C").contains(rest.getFirst())) {
            boolean isRoot = rest.removeFirst().equals("-d");
            var value = rest.removeFirst();
            directory = isRoot ? value : directory;
        }
        if (rest.size() != 1 || rest.getFirst().startsWith("-")) {
            return usage("modprobe -d ROOT [-C PATH]... MODULE");
        }
        if (!isRoot(workingDirectory.resolve(directory))) {
            return outside("modprobe", directory);
        }
        var module = rest.getFirst();
        // kmod runs an install line in a shell and does not pass -d on, so its modprobe searches the caller's own root.
        if (module.startsWith("nvidia") && Files.exists(root.resolve(InstalledFiles.INSTALL_LINES))) {
            return failure(
                    "modprobe: FATAL: Module nvidia-current not found in directory /lib/modules/%s",
                    KernelModule.RELEASE);
        }
        return load(module, directory);
    }

    private Exit load(String module, String directory) {
        var request = new Request.LoadModule(module);
        var modules = directory + "/lib/modules/" + KernelModule.RELEASE;
        return ask(
                request,
                outcome -> outcome.errno() == Errno.ENOENT
                        ? failure("modprobe: FATAL: Module %s not found in directory %s", module, modules)
                        : failure(
                                "modprobe: ERROR: could not insert '%s': %s",
                                request.name(), outcome.errno().text()));
    }

    private Exit rmmod(List<String> arguments) {
        if (arguments.size() != 1 || arguments.get(0).startsWith("-")) {
            return usage("rmmod MODULE");
        }
        var request = new Request.UnloadModule(arguments.get(0));
        var name = request.name();
        return ask(request, outcome -> switch (outcome.errno()) {
            case ENOENT -> failure("rmmod: ERROR: Module %s is not currently loaded", name);
            case EPERM -> failure("rmmod: ERROR: Module %s is builtin.", name);
            case EAGAIN ->
                failure(
                        "rmmod: ERROR: Module %s is in use%s",
                        name, outcome.details().isEmpty() ? "" : " by: " + String.join(" ", outcome.details()));
            default ->
                failure(
                        "rmmod: ERROR: could not remove module %s: %s",
                        name, outcome.errno().text());
        });
    }

    private Exit nsenter(Path workingDirectory, List<String> arguments) {
        if (arguments.size() < 3
                || !arguments.get(0).startsWith("--mount=")
                || !arguments.get(1).endsWith("/busybox")) {
            return usage("nsenter --mount=ROOT/proc/1/ns/mnt BUSYBOX APPLET...");
        }
        var namespace = arguments.get(0).substring("--mount=".length());
        if (!onHost(workingDirectory.resolve(namespace)).equals(Optional.of("/proc/1/ns/mnt"))) {
            return outside("nsenter", namespace);
        }
        var words = arguments.subList(2, arguments.size());
        return applet(words)
                .map(request -> ask(
                        request,
                        outcome -> failure(
                                "%s: %s",
                                words.get(0),
                                outcome.details().isEmpty()
                                        ? outcome.errno().text()
                                        : String.join("; ", outcome.details()))))
                .orElseGet(
                        () -> usage(
                                "mount --make-rslave PATH, umount -l PATH, kill -KILL PID, mknod -m 666 /dev/nvidia... c MAJOR MINOR, or sh -c with the script gpunode-reboot or one that moves files under /run/nvidia"));
    }

    private static Optional<Request> applet(List<String> words) {
        // This script would signal a real process, so it is never run.
        if (words.size() > 3
                && words.subList(0, 2).equals(List.of("sh", "-c"))
                && words.get(3).equals("gpunode-reboot")) {
            return Optional.of(new Request.Reboot());
        }
        if (words.size() > 3 && words.subList(0, 2).equals(List.of("sh", "-c"))) {
            var script = new Request.RunScript(words.get(2), List.copyOf(words.subList(4, words.size())));
            return HostScript.staysOnHost(script) ? Optional.of(script) : Optional.empty();
        }
        if (String.join(" ", words).matches("mknod -m 666 /dev/nvidia[a-z0-9-]* c [0-9]{1,4} [0-9]{1,4}")) {
            return Optional.of(
                    new Request.MakeNode(words.get(3), Integer.parseInt(words.get(5)), Integer.parseInt(words.get(6))));
        }
        var last = words.get(words.size() - 1);
        return switch (String.join(" ", words.subList(0, words.size() - 1))) {
            case "mount --make-rslave" -> Optional.of(new Request.MakeSlaves(last));
            case "umount -l" -> Optional.of(new Request.Unmount(last));
            case "kill -KILL" ->
                last.matches("[0-9]{1,9}") ? Optional.of(new Request.Kill(Integer.parseInt(last))) : Optional.empty();
            default -> Optional.empty();
        };
    }

    private Exit driverProgram(Path workingDirectory, List<String> arguments) {
        var driverRoot = onHost(workingDirectory.resolve(arguments.get(0)));
        boolean inContainer = driverRoot.equals(Optional.of(Mounts.DRIVER_ROOT));
        if (!inContainer && !driverRoot.equals(Optional.of("/"))) {
            return outside("chroot", arguments.get(0));
        }
        var program = arguments.get(1);
        var words = List.copyOf(arguments.subList(2, arguments.size()));
        boolean smi = program.endsWith("nvidia-smi");
        if (!smi && (words.size() != 2 || !words.get(0).matches("-[ed]"))) {
            return usage("sriov-manage -e|-d ADDRESS|ALL");
        }
        var outcome = host.apply(
                smi
                        ? new Request.Smi(inContainer, words)
                        : new Request.SriovManage(inContainer, words.get(0).equals("-e"), words.get(1)));
        return switch (outcome.errno()) {
            case ENOENT ->
                new Exit(127, "chroot: failed to run command '%s': No such file or directory".formatted(program));
            case ESHUTDOWN -> Exit.KILLED;
            default ->
                new Exit(
                        outcome.status(),
                        "",
                        outcome.details().stream().map(line -> line + "\n").collect(Collectors.joining()));
        };
    }

    private Exit chroot(Path workingDirectory, List<String> arguments) {
        if (arguments.size() > 1 && arguments.get(1).matches("(/.*/)?nvidia-smi|/usr/lib/nvidia/sriov-manage")) {
            return driverProgram(workingDirectory, arguments);
        }
        if (arguments.size() == 3 && arguments.get(1).equals("/usr/sbin/modprobe")) {
            return isRoot(workingDirectory.resolve(arguments.get(0)))
                    ? load(arguments.get(2), "")
                    : outside("chroot", arguments.get(0));
        }
        if (arguments.size() != 4
                || !arguments.get(1).matches("(/usr)?(/bin/)?systemctl")
                || !arguments.get(2).matches("start|stop")) {
            return usage("chroot ROOT systemctl start|stop UNIT");
        }
        if (!isRoot(workingDirectory.resolve(arguments.get(0)))) {
            return outside("chroot", arguments.get(0));
        }
        var unit = HostProcess.unitName(arguments.get(3));
        if (arguments.get(2).equals("stop")) {
            var unknown = "Failed to stop %s: Unit %s not loaded.".formatted(unit, unit);
            return ask(new Request.StopUnit(unit), outcome -> new Exit(5, unknown));
        }
        return ask(
                new Request.StartUnit(unit),
                outcome -> outcome.errno() == Errno.ENOENT
                        ? new Exit(5, "Failed to start %s: Unit %s not found.".formatted(unit, unit))
                        : failure("Job for %s failed because the control process exited with error code.", unit));
    }

    private Exit ask(Request request, Function<Outcome, Exit> onFailure) {
        var outcome = host.apply(request);
        return switch (outcome.errno()) {
            case OK -> Exit.OK;
            case ESHUTDOWN -> Exit.KILLED;
            default -> onFailure.apply(outcome);
        };
    }

    private boolean isRoot(Path path) {
        return onHost(path).equals(Optional.of("/"));
    }

    /** The path as the host sees it. The caller may have reached the root through links. */
    private Optional<String> onHost(Path path) {
        var normal = path.normalize();
        for (var above = normal; above != null; above = above.getParent()) {
            if (above.equals(root) || (!above.startsWith(root) && leadsToRoot(above))) {
                return Optional.of("/" + above.relativize(normal));
            }
        }
        return Optional.empty();
    }

    private boolean leadsToRoot(Path path) {
        try {
            return Files.isSameFile(path, root);
        } catch (IOException missing) {
            return false;
        }
    }

    private Exit outside(String program, String path) {
        return failure("%s: '%s' is outside the simulated host, whose root is %s", program, path, root);
    }

    private static Exit usage(String form) {
        return failure("The simulated host takes only: %s", form);
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private static Exit failure(String format, Object... arguments) {
        return new Exit(1, format.formatted(arguments));
    }
}
