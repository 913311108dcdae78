package dev.gpunode.agent.host;

import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** Walks /proc for the processes that hold a GPU's device files, by descriptor or by mapping alone. */
final class ProcessReader {
    private static final Pattern PID = Pattern.compile("[0-9]{1,9}");
    private static final List<String> DEVICE_DIRECTORIES = List.of("/dev/vfio/", "/dev/dri/", "/dev/snd/");

    private final HostFiles files;
    private final boolean byNumber;

    /** The processes that were found, and how many could not be looked into. */
    record Found(List<HostProcess> processes, int hidden) {}

    ProcessReader(HostFiles files) {
        this.files = files;
        // Asking every open file for its device number can hang on a dead NFS mount, so it is done only when some
        // process has NVIDIA's driver open.
        var module = "sys/module/" + Nvidia.DRIVER;
        this.byNumber = files.number(module + "/refcnt").orElse(0)
                > files.list(module + "/holders").size();
    }

    Found read() {
        var found = new ArrayList<HostProcess>();
        int hidden = 0;
        for (var pid : files.list("proc")) {
            try {
                if (PID.matcher(pid).matches()) {
                    process(pid).ifPresent(found::add);
                }
            } catch (UncheckedIOException e) {
                hidden += isRunning(pid) ? 1 : 0;
            }
        }
        return new Found(found, hidden);
    }

    /** A process that exits while it is read fails in many ways, and holds nothing. */
    private boolean isRunning(String pid) {
        try {
            return files.exists("proc/" + pid)
                    && !files.text("proc/" + pid + "/stat").orElse("").matches("(?s).*\\) [ZX] .*");
        } catch (UncheckedIOException e) {
            return e.getCause() instanceof AccessDeniedException;
        }
    }

    private Optional<HostProcess> process(String pid) {
        var directory = "proc/" + pid + "/";
        var devices = new TreeSet<String>();
        for (var fd : files.list(directory + "fd")) {
            files.link(directory + "fd/" + fd)
                    .flatMap(path -> device(path.toString(), directory + "fd/" + fd))
                    .ifPresent(devices::add);
        }
        for (var line :
                files.lines(directory + "maps", ProcessReader::mayBeDevice).orElse(List.of())) {
            var fields = line.split("\\s+", 6);
            if (fields.length == 6) {
                device(fields[5], directory + "map_files/" + fields[0].replaceAll("\\b0+(?=\\w)", ""))
                        .ifPresent(devices::add);
            }
        }
        var cgroup = files.text(directory + "cgroup").orElse("");
        if (devices.isEmpty() && Nvidia.SERVICES.stream().noneMatch(cgroup::contains)) {
            return Optional.empty();
        }
        var process = HostProcess.of(
                Integer.parseInt(pid), files.text(directory + "comm").orElse("?"), cgroup, devices);
        boolean service = process.unit() != null && Nvidia.SERVICES.contains(process.unit());
        return service || !devices.isEmpty() ? Optional.of(process) : Optional.empty();
    }

    private static boolean mayBeDevice(String mapping) {
        return mapping.contains("s 0") || mapping.contains("/dev/") || mapping.contains(Vfio.ANONYMOUS_DEVICE);
    }

    private Optional<String> device(String shown, String handle) {
        if (!shown.contains("/") && !shown.startsWith(Vfio.ANONYMOUS_DEVICE)) {
            return Optional.empty();
        }
        var path = shown.replace(" (deleted)", "");
        if (path.equals(Vfio.ANONYMOUS_DEVICE)) {
            return Optional.of(path);
        }
        var usual = path.substring(Math.max(0, path.lastIndexOf("/dev/")));
        var named = Optional.of(usual)
                .filter(p ->
                        Nvidia.isDriverNode(p) || DEVICE_DIRECTORIES.stream().anyMatch(p::startsWith));
        return byNumber && path.startsWith("/") ? numbered(handle).or(() -> named) : named;
    }

    private Optional<String> numbered(String handle) {
        return files.characterDevice(handle).stream()
                .mapToObj(device ->
                        Nvidia.nodeNumbered((device >> 8) & 0xfff, (device & 0xff) | ((device >> 12) & 0xfff00)))
                .flatMap(Optional::stream)
                .findFirst();
    }
}
