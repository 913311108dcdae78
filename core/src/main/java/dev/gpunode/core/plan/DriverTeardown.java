package dev.gpunode.core.plan;

import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * The steps that clear a dead driver container away. They are read off the host alone, so they work however the pod died and
 * with the GPU gone; when none is left, the host is clean.
 *
 * @param keepModules the same driver is about to start again, under workloads that still use its modules
 */
record DriverTeardown(Host host, List<HostProcess> daemons, boolean keepModules) {

    List<Step> steps() {
        var container = host.container();
        var steps = new ArrayList<Step>();
        if (container.leftTraces()) {
            daemons.forEach(daemon -> steps.add(new Step.Direct(
                    "StopDaemon", daemon.command(), new HostWrite.Kill(daemon.pid(), daemon.command()))));
        }
        modules().forEach(name -> steps.add(new Step.Stop(new HostGpuClient(HostGpuClient.Kind.MODULE, name))));
        Mount.outermost(container.mounts()).ifPresent(mount -> {
            // The tree holds binds of the host's /dev and /sys. While it is shared, unmounting it unmounts theirs too.
            var write =
                    mount.propagates(container.mounts()) ? new HostWrite.Isolate(mount) : new HostWrite.Unmount(mount);
            steps.add(new Step.Direct("Unmount", mount.point(), write));
        });
        container.files().stream()
                .filter(path -> !keepModules || !path.equals(DriverFiles.STATE))
                .forEach(path -> steps.add(new Step.Direct("RemoveFile", "/" + path, new HostWrite.Remove(path))));
        if (container.setFirmwarePath() && !keepModules) {
            steps.add(new Step.Direct(
                    "ClearFirmwarePath", "/" + DriverFiles.FIRMWARE, new HostWrite.ClearFirmwarePath()));
        }
        if (container.started() != null) {
            steps.add(new Step.Direct(
                    "RenewDriverRoot", ResolvedStack.MANAGED_DRIVER_ROOT, new HostWrite.RenewDriverRoot(false)));
        }
        return steps;
    }

    /** The driver's modules and whatever depends on them, dependents first. A host's own driver is never ours to unload. */
    List<String> modules() {
        var order = new LinkedHashSet<String>();
        if (!keepModules && (host.container().leftTraces() || host.installed().driverRoot() == null)) {
            visit(Nvidia.DRIVER, order, new HashSet<>());
        }
        return List.copyOf(order);
    }

    private void visit(String name, Set<String> order, Set<String> visited) {
        var module = host.modules().get(name);
        if (module != null && visited.add(name)) {
            module.dependents().forEach(dependent -> visit(dependent, order, visited));
            order.add(name);
        }
    }
}
