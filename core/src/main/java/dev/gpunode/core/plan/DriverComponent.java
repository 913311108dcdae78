package dev.gpunode.core.plan;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Prepares the host for a driver container, and cleans up after one. {@link OperandComponent} starts and stops its pod.
 * A container starts only through the gate ({@link DriverFiles#GATE}), which is open only while the host is ready for it.
 */
final class DriverComponent implements Component {
    /** Replaces the directory $1 and moves its content across. Then removes the file $2, and creates the file $3 if it is named. */
    private static final String RENEW_ROOT = """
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

    private static final String GATE = "/" + DriverFiles.GATE;

    @Override
    public List<StatusReason> warnings(Preflight preflight) {
        return new DriverWarnings(preflight.where(), preflight.host(), preflight.target()).all();
    }

    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        return switch (stage) {
            case STOP_CONSUMERS -> closingGate(plan);
            case RELEASE_FOR_PARTITIONING, RELEASE -> stage == plan.releaseStage() ? releasing(plan) : List.of();
            case CLEAN_UP -> plan.driver().needsCleanUp() ? cleaningUp(plan) : List.of();
            case START_DRIVER -> opensGate(plan) ? List.of(openingGate(plan)) : List.of();
            default -> List.of();
        };
    }

    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        return Operand.driverIn(node.operands()).flatMap(driver -> node.missing(driver.kind()));
    }

    static boolean opensGate(TransitionPlan plan) {
        return plan.driver().isWanted()
                && plan.driver().needsCleanUp()
                && (!plan.host().container().gateOpen() || plan.hasWorkBeforeDriver());
    }

    /** The disruption of stopping the driver or unloading its modules. */
    static GpuDisruption removal(TransitionPlan plan) {
        return plan.driverWide(Impact.UNBOUND).and(GpuDisruption.DRIVER_REMOVAL);
    }

    private static List<Step> closingGate(TransitionPlan plan) {
        var driver = plan.driver();
        boolean closes = plan.host().container().gateOpen()
                && (plan.hasWorkBeforeDriver() || driver.leaves() || !driver.isWanted());
        return closes ? List.of(harmless("CloseDriverGate", GATE, new HostWrite.Remove(DriverFiles.GATE))) : List.of();
    }

    /** The partitions of a GPU are unknown until the new driver runs, so they may have to be made again. */
    private static Step openingGate(TransitionPlan plan) {
        var partitioned = plan.partitions().stream()
                .filter(card -> card.wanted().hasPartitions())
                .map(PartitionPlanner::gpu);
        var write = renewRoot("renew the driver root and let a driver container start", GATE);
        return new Step.Direct("OpenDriverGate", GATE, write, GpuDisruption.of(Impact.DRAINED, partitioned.toList()));
    }

    /** The persistence daemon of a driver container cannot be stopped alone, but it closes one GPU on request. */
    private static List<Step> releasing(TransitionPlan plan) {
        if (!plan.goal().ownsDriver() || plan.host().container().running() != Running.OURS) {
            return List.of();
        }
        var daemons = daemons(plan);
        return plan.functionsToClose().stream()
                .filter(gpu -> !plan.driver().needsCleanUp() || changesModeBeforeDriverStops(gpu, plan))
                .filter(gpu -> daemons.stream()
                        .anyMatch(daemon -> daemon.names(gpu)
                                && (plan.moving().contains(gpu)
                                        || daemon.command().startsWith(DriverFiles.PERSISTENCE_DAEMON))))
                .map(gpu -> harmless(
                        "ReleaseGpu", gpu.address().toString(), new HostWrite.SetPersistence(gpu.address(), false)))
                .toList();
    }

    private static boolean changesModeBeforeDriverStops(PciFunction gpu, TransitionPlan plan) {
        return !plan.goal().bindsToNvidia(gpu)
                && plan.partitions().stream().anyMatch(card -> card.gpu().equals(gpu) && card.changesMode());
    }

    /** These steps depend only on the host, so they work however the pod ended, and also when the GPU is gone. */
    private static List<Step> cleaningUp(TransitionPlan plan) {
        var container = plan.host().container();
        boolean keepsModules = plan.driver().keepsModules();
        var steps = new ArrayList<Step>();
        if (container.leftTraces()) {
            daemons(plan).forEach(daemon -> steps.add(harmless("StopDaemon", daemon.command(), kill(daemon))));
        }
        for (var module : plan.driver().modulesToUnload()) {
            steps.add(Step.stop(new HostGpuClient(HostGpuClient.Kind.MODULE, module), removal(plan)));
        }
        Mount.outermost(container.mounts())
                .ifPresent(mount -> steps.add(harmless("Unmount", mount.point(), unmount(mount, container.mounts()))));
        container.files().stream()
                .filter(path -> !keepsModules || !path.equals(DriverFiles.STATE))
                .forEach(path -> steps.add(harmless("RemoveFile", "/" + path, new HostWrite.Remove(path))));
        if (container.setFirmwarePath() && !keepsModules) {
            // An empty write changes nothing, and a newline is stored. Only a NUL restores the value at boot.
            var write =
                    new HostWrite.SetAttribute("clear the kernel's firmware path", DriverFiles.FIRMWARE_SETTING, "\0");
            steps.add(harmless("ClearFirmwarePath", "/" + DriverFiles.FIRMWARE, write));
        }
        if (container.started() != null) {
            steps.add(harmless(
                    "RenewDriverRoot", ResolvedStack.MANAGED_DRIVER_ROOT, renewRoot("renew the driver root", "")));
        }
        return steps;
    }

    private static List<HostProcess> daemons(TransitionPlan plan) {
        var processes = plan.usage().processes();
        return processes.stream().filter(plan.cluster()::isDriverDaemon).toList();
    }

    private static HostWrite kill(HostProcess daemon) {
        var description = "end process " + daemon.pid() + " (" + daemon.command() + "), left by a driver container";
        return new HostWrite.RunOnHost(description, List.of("kill", "-KILL", String.valueOf(daemon.pid())));
    }

    /** The tree contains bind mounts of the host's /dev and /sys. While it is shared, unmounting it also unmounts theirs. */
    private static HostWrite unmount(Mount mount, List<Mount> mounts) {
        var point = mount.point();
        return mount.propagates(mounts)
                ? new HostWrite.ChangeMount(
                        "make " + point + " a slave mount", mount, List.of("mount", "--make-rslave", point))
                : new HostWrite.ChangeMount("unmount " + point, mount, List.of("umount", "-l", point));
    }

    /** Replacing the directory is the only way to drop the copies of its old mounts in other mount namespaces. */
    private static HostWrite renewRoot(String description, String gate) {
        var root = ResolvedStack.MANAGED_DRIVER_ROOT;
        return new HostWrite.RunOnHost(
                description, List.of("sh", "-c", RENEW_ROOT, "renew", root, "/" + DriverFiles.STARTED, gate));
    }

    private static Step harmless(String action, String subject, HostWrite write) {
        return new Step.Direct(action, subject, write, GpuDisruption.NONE);
    }
}
