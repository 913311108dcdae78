package dev.gpunode.lab.simulator.host;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Runs the agent's own file-moving script with a real shell, on the simulated root. */
final class HostScript {
    private static final Pattern WORD =
            Pattern.compile("(?m)(?:^|;|\\bthen\\b|\\bdo\\b|\\|\\||&&)\\s*(?!then\\b|do\\b)([^\\s;]+)");
    private static final List<String> ALLOWED =
            List.of("set", "for", "done", "if", "fi", "[", ":", "mkdir", "mv", "rmdir", "rm");
    private static final Pattern ESCAPE = Pattern.compile("(^|[\\s=<>])[\"']?/|\\.\\.|[~`]|\\$[({]?[A-Z(]");

    private HostScript() {}

    /** Whether it only moves files, and has no path but its arguments, each under {@code /run/nvidia}. */
    static boolean staysOnHost(Request.RunScript request) {
        return !ESCAPE.matcher(request.script()).find()
                && WORD.matcher(request.script()).results().allMatch(word -> ALLOWED.contains(word.group(1)))
                && request.paths().size() == 3
                && !request.paths().get(0).isEmpty()
                && request.paths().stream()
                        .allMatch(path -> path.isEmpty() || (path.startsWith("/run/nvidia/") && !path.contains("..")));
    }

    /** A mount point cannot be removed, which the plain directory here would not show. */
    static Outcome run(Request.RunScript request, Path root, Mounts mounts) {
        if (!staysOnHost(request)) {
            return Outcome.of(Errno.EPERM);
        }
        if (request.paths().stream().anyMatch(mounts::isMountPoint)) {
            return Outcome.of(Errno.EBUSY);
        }
        var command = new ArrayList<>(List.of("sh", "-c", request.script(), "sh"));
        request.paths().forEach(path -> command.add(path.isEmpty() ? "" : root + path));
        try {
            var shell = new ProcessBuilder(command)
                    .directory(root.toFile())
                    .redirectErrorStream(true)
                    .start();
            var output = new String(shell.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            return shell.onExit().join().exitValue() == 0
                    ? Outcome.OK
                    : Outcome.because(Errno.EIO, output.lines().toList());
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot run sh on " + root, e);
        }
    }
}
