package dev.gpunode.core.plan;

import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.state.DesiredHostState;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.Step;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Stops the host's own GPU clients when they are in the way, and starts them again: services, the console and nvidia_drm. */
final class HostServiceComponent implements Component {
    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        return switch (stage) {
            case RELEASE_FOR_PARTITIONING, RELEASE -> stage == plan.releaseStage() ? stopping(plan) : List.of();
            case START_CONSUMERS -> starting(plan);
            default -> List.of();
        };
    }

    private static List<Step> stopping(TransitionPlan plan) {
        return plan.goal().mayStop().stream()
                .filter(client -> plan.usage().isRunning(client, plan.host()) && isInTheWay(client, plan))
                .map(client ->
                        Step.stop(client, isShared(client) ? plan.driverWide(Impact.INTERRUPTED) : GpuDisruption.NONE))
                .toList();
    }

    /** Clients start in the reverse order of stopping. Only the console can start without a GPU on the NVIDIA driver. */
    private static List<Step> starting(TransitionPlan plan) {
        var steps = new ArrayList<Step>();
        var stranded = plan.goal().stranded(plan.host());
        for (var client : plan.goal().resume()) {
            if (!stranded.contains(client)
                    && (!plan.usage().isRunning(client, plan.host()) || isInTheWay(client, plan))) {
                steps.add(0, Step.start(client));
            }
        }
        return steps;
    }

    /** Returns the clients that are running and that the plan has to stop. */
    static List<HostGpuClient> inTheWay(TransitionPlan plan, DeviceUsage usage) {
        var known = new ArrayList<HostGpuClient>();
        Nvidia.SERVICES.forEach(unit -> known.add(new HostGpuClient(HostGpuClient.Kind.SERVICE, unit)));
        var consoles = plan.host().console().attached();
        consoles.forEach(name -> known.add(new HostGpuClient(HostGpuClient.Kind.CONSOLE, name)));
        known.add(new HostGpuClient(HostGpuClient.Kind.MODULE, Nvidia.DISPLAY_MODULE));
        return known.stream()
                .filter(client -> usage.isRunning(client, plan.host()) && isInTheWay(client, plan))
                .toList();
    }

    static Journal withLateClients(Journal journal, TransitionPlan plan) {
        var late = inTheWay(plan, plan.usage()).stream()
                .filter(client -> client.kind() != HostGpuClient.Kind.CONSOLE
                        && !plan.goal().mayStop().contains(client))
                .toList();
        if (late.isEmpty()) {
            return journal;
        }
        var stopped =
                Stream.concat(journal.to().stopped().stream(), stillStopped(late, journal.to(), plan.host()).stream());
        return journal.withUsers(
                Stream.concat(journal.running().stream(), late.stream()).toList(), stopped.toList());
    }

    /**
     * Returns the clients that stay stopped at the target. NVIDIA's services cannot run without a GPU. The console returns
     * when every managed GPU is back on the host.
     */
    static List<HostGpuClient> stillStopped(List<HostGpuClient> clients, ResolvedTarget target, Host host) {
        if (clients.isEmpty() || target.assignment().restores()) {
            return List.of();
        }
        boolean consoleReturns =
                (target.uses(Workload.CONTAINER) || target.uses(Workload.VGPU)) && !target.uses(Workload.PASSTHROUGH);
        boolean driverReturns = DesiredHostState.endsOnNvidia(host.bindingsOf(target.cards()), host);
        return clients.stream()
                .filter(client -> client.kind() == HostGpuClient.Kind.CONSOLE ? !consoleReturns : !driverReturns)
                .toList();
    }

    private static boolean isInTheWay(HostGpuClient client, TransitionPlan plan) {
        var host = plan.host();
        if (client.kind() == HostGpuClient.Kind.CONSOLE) {
            return plan.moving().stream()
                    .anyMatch(f -> f.address().equals(host.console().gpu()));
        }
        if (client.name().equals(NvSwitch.MANAGER_SERVICE)
                && plan.moving().stream().anyMatch(host.fabric()::has)) {
            return true;
        }
        // sriov-manage needs an idle GPU. The shared services are not in its way, and the VMs of other GPUs need them.
        boolean needsIdleGpu =
                !isShared(client) && plan.partitions().stream().anyMatch(PartitionPlanner::changesFunctions);
        // Nor are they in the way of a repair, which even needs Fabric Manager on some boards.
        var closing = plan.functionsToClose().stream()
                .filter(f -> !(isShared(client) && plan.resetting().contains(f)));
        return !plan.goal().ownsDriver() && (needsIdleGpu || closing.anyMatch(f -> f.isOn(Nvidia.DRIVER)));
    }

    private static boolean isShared(HostGpuClient client) {
        return Nvidia.SHARED_SERVICES.contains(client.name());
    }
}
