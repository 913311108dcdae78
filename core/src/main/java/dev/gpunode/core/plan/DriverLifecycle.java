package dev.gpunode.core.plan;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Optional;

/** What a goal means for the driver that is on the host now: whether it stays, leaves, or has left traces to clear. */
public final class DriverLifecycle {
    private final DesiredHostState goal;
    private final Host host;
    private final DeviceUsage usage;
    private final NodeClusterState cluster;
    private final boolean leaves;

    DriverLifecycle(DesiredHostState goal, Host host, DeviceUsage usage, NodeClusterState cluster) {
        this.goal = goal;
        this.host = host;
        this.usage = usage;
        this.cluster = cluster;
        leaves = hasAnotherDriver();
    }

    /** A driver with no GPU to take would only crash, so its gate stays shut. */
    boolean isWanted() {
        return goal.driver().filter(driver -> cluster.allows(driver.kind())).isPresent()
                && goal.bindings().stream()
                        .anyMatch(b -> Nvidia.DRIVER.equals(b.driver())
                                || (goal.purpose() == DesiredHostState.Purpose.ROLL_BACK && b.driver() == null));
    }

    /** Whether a driver pod or process other than the wanted one is, or may come to be, on the node. */
    boolean leaves() {
        return leaves;
    }

    private boolean hasAnotherDriver() {
        var wanted = goal.driver();
        var labels = OperandKind.drivers().stream()
                .map(kind -> Optional.ofNullable(cluster.labels().get(kind.revisionLabel())))
                .flatMap(Optional::stream)
                .toList();
        var revision = wanted.map(Operand::revision).orElse(null);
        return labels.stream().anyMatch(label -> !label.equals(revision))
                || cluster.pods().stream()
                        .anyMatch(pod -> pod.loadsDriver()
                                && pod.operand() != null
                                && !pod.operand().revision().equals(revision))
                || (host.container().running() == Running.OURS
                        && labels.isEmpty()
                        && wanted.flatMap(cluster::podOf).isEmpty());
    }

    boolean isCleared() {
        var running = host.container().running();
        return goal.ownsDriver() && (running == Running.NO || (running == Running.OURS && leaves()));
    }

    DriverTeardown teardown() {
        var driver = host.modules().get(Nvidia.DRIVER);
        boolean inUse = driver != null && (driver.isOpen() || cluster.hasGpuPods());
        boolean same = goal.driver()
                .filter(wanted -> wanted.revision().equals(host.container().digest()))
                .isPresent();
        return new DriverTeardown(
                host,
                usage.processes().stream().filter(cluster::isDriverDaemon).toList(),
                inUse && same && isWanted() && !leaves());
    }

    /** Whether a running driver is to be stopped, or a dead one's modules unloaded. */
    public boolean isTakenAway() {
        return isCleared()
                && (host.container().running() == Running.OURS
                        || !teardown().modules().isEmpty());
    }

    /** The modules that no list knows, that depend on the driver, and that something has open. */
    public List<String> strangeModulesInUse() {
        return !isCleared()
                ? List.of()
                : teardown().modules().stream()
                        .filter(name -> !Nvidia.MODULES.contains(name))
                        .filter(name -> Optional.ofNullable(host.modules().get(name))
                                .filter(KernelModule::isOpen)
                                .isPresent())
                        .toList();
    }

    /** Only a host's own driver can be loaded on demand. Until any other is up, its GPUs wait for it unbound. */
    List<DriverBinding> reachableBindings() {
        var container = host.container();
        boolean loaded = host.loadedDriver(Nvidia.DRIVER).isPresent();
        boolean bindable = goal.ownsDriver()
                        && (goal.driver().isPresent() || host.installed().driverRoot() == null)
                ? loaded && container.running() == Running.OURS && container.up() && !leaves()
                : loaded || host.installed().driverRoot() != null;
        // A vGPU manager that is starting moves its GPUs through the stub driver by itself.
        boolean starting = container.running() == Running.OURS && !bindable && !leaves();
        var settled = goal.bindings().stream()
                .filter(b -> !starting
                        || host.find(b).filter(f -> f.isOn(Nvidia.PF_STUB)).isEmpty())
                .toList();
        return settled.stream()
                .map(b -> bindable
                                || !(Nvidia.DRIVER.equals(b.driver()) || NvSwitch.DRIVER.equals(b.driver()))
                                || host.find(b).filter(f -> f.isOn(b.driver())).isPresent()
                        ? b
                        : new DriverBinding(b.address(), b.deviceId(), null, null, null))
                .toList();
    }
}
