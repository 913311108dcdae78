package dev.gpunode.core.plan;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.DesiredHostState;
import dev.gpunode.core.plan.state.Intent;
import dev.gpunode.core.plan.state.NodeClusterState;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** Decides whether the driver container on a host stays, leaves, or has left something to clean up. */
final class DriverLifecycle {
    private final DesiredHostState goal;
    private final Host host;
    private final NodeClusterState cluster;
    private final Running running;
    private final boolean leaves;

    DriverLifecycle(DesiredHostState goal, Host host, NodeClusterState cluster) {
        this.goal = goal;
        this.host = host;
        this.cluster = cluster;
        running = host.container().running();
        leaves = hasAnotherDriver();
    }

    /** Whether a driver container should run. One that has no GPU to take would only crash. */
    boolean isWanted() {
        return goal.driver().filter(driver -> cluster.allows(driver.kind())).isPresent()
                && goal.bindings().stream()
                        .anyMatch(b -> Nvidia.DRIVER.equals(b.driver())
                                || (goal.intent() == Intent.REVERT && b.driver() == null));
    }

    /** Whether the node has a label, pod or process of another driver container than the wanted one. */
    boolean leaves() {
        return leaves;
    }

    private boolean hasAnotherDriver() {
        var wanted = goal.driver().map(Operand::revision).orElse(null);
        var revisions = OperandKind.drivers().stream().map(cluster::revisionOf);
        var labels = revisions.filter(Objects::nonNull).toList();
        var pods = cluster.pods().stream().filter(PodView::loadsDriver).map(PodView::operand);
        boolean wantedHasPod = goal.driver().flatMap(cluster::podOf).isPresent();
        return labels.stream().anyMatch(label -> !label.equals(wanted))
                || pods.anyMatch(pod -> !pod.revision().equals(wanted))
                || (running == Running.OURS && labels.isEmpty() && !wantedHasPod);
    }

    /** Whether our driver container is dead or about to leave, so that whatever it left has to be removed. */
    boolean needsCleanUp() {
        return goal.ownsDriver() && (running == Running.NO || (running == Running.OURS && leaves));
    }

    /** Whether a driver container of ours is running and has to stop. */
    boolean stopsRunningDriver() {
        return running == Running.OURS && needsCleanUp();
    }

    /** Whether the same driver is about to start again, under workloads that still use its modules. */
    boolean keepsModules() {
        var module = host.modules().get(Nvidia.DRIVER);
        boolean inUse = module != null && (module.isOpen() || cluster.hasGpuPods());
        boolean same = goal.driver()
                .filter(wanted -> wanted.revision().equals(host.container().digest()))
                .isPresent();
        return inUse && same && isWanted() && !leaves;
    }

    /** The modules of the driver and all that depend on them, dependents first. The host's own driver is never unloaded. */
    List<String> modulesToUnload() {
        var order = new LinkedHashSet<String>();
        if (needsCleanUp()
                && !keepsModules()
                && (host.container().leftTraces() || host.installed().driverRoot() == null)) {
            var visited = new HashSet<String>();
            Nvidia.GPU_DIRECT_MODULES.forEach(name -> visit(name, order, visited));
            visit(Nvidia.DRIVER, order, visited);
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

    /** Only the host's own driver can be loaded on demand. GPUs wait unbound until any other NVIDIA driver is up. */
    List<DriverBinding> reachableBindings() {
        boolean loaded = host.loadedDriver(Nvidia.DRIVER).isPresent();
        boolean installed = host.installed().driverRoot() != null;
        boolean staysRunning = running == Running.OURS && !leaves;
        boolean fromContainer = goal.ownsDriver() && (goal.driver().isPresent() || !installed);
        if (fromContainer ? loaded && staysRunning && host.container().up() : loaded || installed) {
            return goal.bindings();
        }
        return goal.bindings().stream()
                // A vGPU manager that is starting moves its GPUs through the stub driver by itself.
                .filter(b -> !staysRunning
                        || host.find(b).filter(f -> f.isOn(Nvidia.PF_STUB)).isEmpty())
                .map(b ->
                        needsNvidiaModule(b) && !host.isBound(b) ? DriverBinding.unbound(b.address(), b.deviceId()) : b)
                .toList();
    }

    private static boolean needsNvidiaModule(DriverBinding binding) {
        return Nvidia.DRIVER.equals(binding.driver()) || NvSwitch.DRIVER.equals(binding.driver());
    }
}
