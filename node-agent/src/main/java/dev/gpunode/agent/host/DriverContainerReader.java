package dev.gpunode.agent.host;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.nvidia.DriverFiles;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Reads the state of a driver container without entering its root, which may be half unmounted. */
record DriverContainerReader(HostFiles files, ProcessFinder foreignScripts) {
    private static final int START_TIME_AFTER_NAME = 19;

    /**
     * Finds the main process of a driver container that is not ours. GPU Operator's vGPU manager writes no pid file, so only that
     * process shows that it lives (gpu-driver-container, vgpu-manager). On OpenShift it has another name. Every container of ours
     * mounts the agent's state directory.
     */
    static ProcessFinder foreignScripts(HostFiles files) {
        return new ProcessFinder(
                files,
                List.of("nvidia-driver", "ocp_dtk_entrypoint"),
                process -> files.lines(
                                process + "/mountinfo", line -> line.contains(" /" + AgentCheckpoint.DIRECTORY + " "))
                        .orElse(List.of())
                        .isEmpty());
    }

    DriverContainer read() {
        // Process 1 shows the host's own mounts. The agent's namespace can keep copies of what the host has lost.
        var mounts = files
                .lines("proc/1/mountinfo", line -> line.contains(ResolvedStack.MANAGED_DRIVER_ROOT))
                .orElse(List.of())
                .stream()
                .map(line ->
                        Mount.parse(line).orElseThrow(() -> HostFiles.malformed(files.path("proc/1/mountinfo"), line)))
                .filter(mount -> mount.isWithin(ResolvedStack.MANAGED_DRIVER_ROOT))
                .toList();
        // A container records itself before it takes the gate file, so in this order one of the two is always seen.
        boolean gateOpen = mounts.isEmpty() && files.exists(DriverFiles.GATE);
        var started = files.text(DriverFiles.STARTED).orElse(null);
        var left = DriverFiles.LEFTOVERS.stream().filter(files::exists).toList();
        return new DriverContainer(
                running(started, !mounts.isEmpty()),
                started,
                gateOpen,
                left.contains(DriverFiles.UP),
                files.text(DriverFiles.STATE).orElse(null),
                left,
                mounts,
                files.text(DriverFiles.FIRMWARE_SETTING)
                        .filter(("/" + DriverFiles.FIRMWARE)::equals)
                        .isPresent());
    }

    private DriverContainer.Running running(@Nullable String started, boolean mounted) {
        if (started != null) {
            var pid = started.split(" ", -1)[0];
            if (startTime(pid).filter(time -> started.equals(pid + " " + time)).isPresent()) {
                return DriverContainer.Running.OURS;
            }
        }
        // The pid file outlives its process, and by now the number may be another's.
        boolean foreign = files.text(DriverFiles.PID)
                .filter(pid -> startTime(pid).isPresent())
                .flatMap(pid -> whileAlive("proc/" + pid + "/comm"))
                .filter(command -> command.startsWith("nvidia-driver"))
                .isPresent();
        // The kubelet makes the firmware directory for the container, long before that has built its driver and mounted
        // its root.
        boolean mayRun = mounted || files.exists(DriverFiles.FIRMWARE);
        return foreign || (mayRun && foreignScripts.findsOne())
                ? DriverContainer.Running.FOREIGN
                : DriverContainer.Running.NO;
    }

    /** Empty unless the process is alive. */
    private Optional<String> startTime(String pid) {
        return Optional.of(pid)
                .filter(text -> text.matches("[0-9]{1,9}"))
                .flatMap(number -> whileAlive("proc/" + number + "/stat"))
                .map(stat -> stat.substring(stat.lastIndexOf(')') + 1).strip().split(" ", -1))
                .filter(fields -> fields.length > START_TIME_AFTER_NAME && !fields[0].matches("[ZX]"))
                .map(fields -> fields[START_TIME_AFTER_NAME]);
    }

    /** A process that exits between the open and the read gives an error, and is then gone. */
    private Optional<String> whileAlive(String path) {
        try {
            return files.text(path);
        } catch (UncheckedIOException e) {
            return files.text(path);
        }
    }
}
