package dev.gpunode.agent.host;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.nvidia.DriverFiles;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Reads the state of a driver container without entering its root, which may be half unmounted. */
record DriverContainerReader(HostFiles files, ProcessFinder foreignScripts) {
    private static final int START_TIME_AFTER_NAME = 19;

    /** Process 1 shows the mounts of the host. The agent's namespace can keep copies of mounts that the host has lost. */
    private static final String HOST_MOUNTS = "proc/1/mountinfo";

    /**
     * Finds the main process of another operator's driver container. The vGPU manager of GPU Operator writes no PID file, so
     * only that process shows that it is alive (gpu-driver-container, vgpu-manager). On OpenShift, it has another name. Our
     * containers are recognized by their mount of the agent's state directory.
     */
    static ProcessFinder foreignScripts(HostFiles files) {
        Predicate<String> isStateMount = line -> line.contains(" /" + AgentCheckpoint.DIRECTORY + " ");
        Predicate<String> isForeign =
                process -> files.grep(process + "/mountinfo", isStateMount).count() == 0;
        return new ProcessFinder(files, List.of("nvidia-driver", "ocp_dtk_entrypoint"), isForeign);
    }

    DriverContainer read() {
        var mounts = files.grep(HOST_MOUNTS, line -> line.contains(ResolvedStack.MANAGED_DRIVER_ROOT))
                .map(line -> Mount.parse(line).orElseThrow(() -> HostFiles.malformed(files.path(HOST_MOUNTS), line)))
                .filter(mount -> mount.isWithin(ResolvedStack.MANAGED_DRIVER_ROOT))
                .toList();
        // A container records its start before it removes the gate file. In this order, one of the two is always seen.
        boolean gateOpen = mounts.isEmpty() && files.exists(DriverFiles.GATE);
        var started = files.text(DriverFiles.STARTED).orElse(null);
        var left = DriverFiles.LEFTOVERS.stream().filter(files::exists).toList();
        var running = running(started, !mounts.isEmpty());
        var digest = files.text(DriverFiles.STATE).orElse(null);
        boolean setFirmwarePath = files.holds(DriverFiles.FIRMWARE_SETTING, "/" + DriverFiles.FIRMWARE);
        return new DriverContainer(
                running, started, gateOpen, left.contains(DriverFiles.UP), digest, left, mounts, setFirmwarePath);
    }

    private Running running(@Nullable String started, boolean mounted) {
        if (started != null) {
            var pid = started.split(" ", -1)[0];
            if (startTime(pid).filter(time -> started.equals(pid + " " + time)).isPresent()) {
                return Running.OURS;
            }
        }
        // The PID file outlives its process, and another process may have that number by now.
        var alive = files.text(DriverFiles.PID).filter(pid -> startTime(pid).isPresent());
        var command = alive.flatMap(pid -> HostFiles.retryOnce(() -> files.text("proc/" + pid + "/comm")));
        boolean foreign = command.orElse("").startsWith("nvidia-driver");
        // The kubelet creates the firmware directory long before the container has built its driver and mounted its
        // root.
        boolean mayRun = mounted || files.exists(DriverFiles.FIRMWARE);
        return foreign || (mayRun && foreignScripts.findsOne()) ? Running.FOREIGN : Running.NO;
    }

    /** Returns empty unless the process is alive. */
    private Optional<String> startTime(String pid) {
        if (!ProcessFinder.isPid(pid)) {
            return Optional.empty();
        }
        return HostFiles.retryOnce(() -> files.text("proc/" + pid + "/stat"))
                .map(stat -> stat.substring(stat.lastIndexOf(')') + 1).strip().split(" ", -1))
                .filter(fields -> fields.length > START_TIME_AFTER_NAME && !fields[0].matches("[ZX]"))
                .map(fields -> fields[START_TIME_AFTER_NAME]);
    }
}
