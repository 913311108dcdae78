package dev.gpunode.agent.host;

import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeSet;

/**
 * Searches /proc for the processes that have opened or mapped a device file of a GPU.
 *
 * @param byNumber whether to identify each open file by its device number as well as by its name
 */
record ProcessReader(HostFiles files, boolean byNumber) {
    private static final List<String> DEVICE_DIRECTORIES = List.of("/dev/vfio/", "/dev/dri/", "/dev/snd/");

    /** The processes that were found, and how many could not be inspected. */
    record Found(List<HostProcess> processes, int hidden) {}

    /** Reading a device number can hang on a dead NFS mount, so it is done only if some process has the NVIDIA driver open. */
    static ProcessReader of(HostFiles files) {
        var module = "sys/module/" + Nvidia.DRIVER;
        int references = files.number(module + "/refcnt").orElse(0);
        return new ProcessReader(
                files, references > files.list(module + "/holders").size());
    }

    Found read() {
        var found = new ArrayList<HostProcess>();
        int hidden = 0;
        for (var pid : files.list("proc").stream().filter(ProcessFinder::isPid).toList()) {
            try {
                process(pid).ifPresent(found::add);
            } catch (UncheckedIOException e) {
                hidden += isAlive("proc/" + pid) ? 1 : 0;
            }
        }
        return new Found(found, hidden);
    }

    /** A process that exits while it is read causes many kinds of error, but it holds nothing. */
    private boolean isAlive(String directory) {
        try {
            return files.exists(directory) && !ProcessFinder.isZombie(files, directory);
        } catch (UncheckedIOException e) {
            return e.getCause() instanceof AccessDeniedException;
        }
    }

    private Optional<HostProcess> process(String pid) {
        var directory = "proc/" + pid + "/";
        var devices = new TreeSet<String>();
        for (var fd : files.children(directory + "fd").toList()) {
            files.link(fd).flatMap(path -> device(path.toString(), fd)).ifPresent(devices::add);
        }
        for (var line :
                files.grep(directory + "maps", ProcessReader::mayBeDevice).toList()) {
            var fields = line.split("\\s+", 6);
            var handle = directory + "map_files/" + fields[0].replaceAll("\\b0+(?=\\w)", "");
            device(fields.length == 6 ? fields[5] : "", handle).ifPresent(devices::add);
        }
        var cgroup = files.text(directory + "cgroup").orElse("");
        if (devices.isEmpty() && Nvidia.SERVICES.stream().noneMatch(cgroup::contains)) {
            return Optional.empty();
        }
        var command = files.text(directory + "comm").orElse("?");
        var process = HostProcess.of(Integer.parseInt(pid), command, cgroup, devices);
        return process.isNvidiaService() || !devices.isEmpty() ? Optional.of(process) : Optional.empty();
    }

    private static boolean mayBeDevice(String mapping) {
        return mapping.contains("s 0") || mapping.contains("/dev/") || mapping.contains(Vfio.ANONYMOUS_DEVICE);
    }

    /** Returns the usual name of the device that a process has open, if it may belong to a GPU. */
    private Optional<String> device(String shown, String handle) {
        var path = shown.replace(" (deleted)", "");
        if (path.equals(Vfio.ANONYMOUS_DEVICE)) {
            return Optional.of(path);
        }
        var number = byNumber && path.startsWith("/") ? files.characterDevice(handle) : OptionalLong.empty();
        var numbered = number.isPresent() ? Nvidia.nodeNumbered(number.getAsLong()) : Optional.<String>empty();
        var usual = path.substring(Math.max(0, path.lastIndexOf("/dev/")));
        boolean isRelevant =
                Nvidia.isDriverNode(usual) || DEVICE_DIRECTORIES.stream().anyMatch(usual::startsWith);
        return numbered.isEmpty() && isRelevant ? Optional.of(usual) : numbered;
    }
}
