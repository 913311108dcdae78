package dev.gpunode.core.plan;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The way from a host, as it is now, to a goal. It is derived afresh before every write, and only its first step is taken,
 * so any half-done state is a valid start.
 */
public final class TransitionPlan {
    private static final String NOUVEAU = "nouveau";

    private final DesiredHostState goal;
    private final Host host;
    private final DeviceUsage usage;
    private final NodeClusterState cluster;

    // Nearly every question about a route rests on these.
    private final DriverLifecycle driver;
    private final List<DriverBinding> bindings;
    private final List<PciFunction> moving;
    private final List<PartitionPlanner> partitions;

    public TransitionPlan(DesiredHostState goal, Host host, DeviceUsage usage, NodeClusterState cluster) {
        this.goal = goal;
        this.host = host;
        this.usage = usage;
        this.cluster = cluster;
        driver = new DriverLifecycle(goal, host, usage, cluster);
        bindings = driver.reachableBindings();
        moving = bindings.stream()
                .map(b -> host.find(b).filter(f -> !f.isOn(b.driver())))
                .flatMap(Optional::stream)
                .toList();
        partitions = goal.bindings().stream().allMatch(binding -> binding.division() == null)
                ? List.of()
                : PartitionPlanner.of(
                        goal.bindings(),
                        host,
                        usage.among(
                                cluster.pods().stream().map(PodView::kubeletUid).toList()));
    }

    public DesiredHostState goal() {
        return goal;
    }

    public Host host() {
        return host;
    }

    public DeviceUsage usage() {
        return usage;
    }

    public NodeClusterState cluster() {
        return cluster;
    }

    public DriverLifecycle driver() {
        return driver;
    }

    public List<Step> steps() {
        var hostWork = hostWork();
        boolean opensGate =
                driver.isWanted() && driver.isCleared() && (!host.container().gateOpen() || !hostWork.isEmpty());
        // Opening the gate renews the driver root, so a toolkit that has the old one mounted must go as well.
        var building = partitionSteps().building();
        var dismantling = partitionSteps().dismantling();
        var operands = new OperandSteps(
                this, opensGate || !hostWork.isEmpty() || !building.isEmpty() || !dismantling.isEmpty());
        var steps = new ArrayList<Step>();
        if (host.container().gateOpen() && (!hostWork.isEmpty() || driver.leaves() || !driver.isWanted())) {
            steps.add(
                    new Step.Direct("CloseDriverGate", "/" + DriverFiles.GATE, new HostWrite.Remove(DriverFiles.GATE)));
        }
        steps.addAll(operands.stopping(false));
        var released = dismantling.isEmpty() && building.isEmpty() ? List.<Step>of() : releasing();
        steps.addAll(released);
        steps.addAll(dismantling);
        steps.addAll(operands.stopping(true));
        steps.addAll(hostWork.stream().filter(step -> !released.contains(step)).toList());
        if (opensGate) {
            steps.add(new Step.Direct("OpenDriverGate", "/" + DriverFiles.GATE, new HostWrite.RenewDriverRoot(true)));
        }
        steps.addAll(operands.startingDriver());
        steps.addAll(building);
        steps.addAll(deviceFileSteps());
        int firstStart = steps.size();
        var stopped = goal.resume().stream()
                .filter(user -> stops(user) || !usage.isRunning(user, host))
                .toList();
        stopped.stream()
                .filter(user -> user.kind() == HostGpuClient.Kind.CONSOLE
                        || DesiredHostState.endsOnNvidia(goal.bindings(), host))
                .toList()
                .forEach(user -> steps.add(firstStart, new Step.Start(user)));
        steps.addAll(operands.startingUsers());
        return steps;
    }

    /** What the validator has shown about the GPUs that the goal has on NVIDIA's driver. */
    public Validation validation(Operand validator) {
        var gpus = goal.bindings().stream()
                .filter(binding -> Nvidia.DRIVER.equals(binding.driver()))
                .toList();
        return Validation.of(
                validator, gpus.stream().map(DriverBinding::address).toList(), host, cluster);
    }

    /** The functions that are on another driver than they should be. */
    public List<PciFunction> moving() {
        return moving;
    }

    /** Each GPU's way to its division. */
    public List<PartitionPlanner> partitions() {
        return partitions;
    }

    /** The GPUs that stay on their driver, but that all users must leave. */
    List<PciFunction> repartitioned() {
        return partitions.stream()
                .filter(PartitionPlanner::takesWholeGpu)
                .map(PartitionPlanner::gpu)
                .toList();
    }

    /** The vGPUs that are removed, or that lose their GPU or what drives it. */
    List<Vgpus.Instance> vgpusTaken() {
        if (host.vgpus().values().stream().allMatch(vgpus -> vgpus.instances().isEmpty())) {
            return List.of();
        }

        boolean all = driver.isTakenAway() || stopsSharedService();
        return Stream.concat(
                        host.gpus().stream()
                                .filter(gpu -> all || moving.contains(gpu))
                                .flatMap(gpu -> host.vgpusOf(gpu).instances().stream()),
                        partitions.stream().flatMap(card -> card.surplusVgpus().stream()))
                .distinct()
                .toList();
    }

    boolean stopsSharedService() {
        return goal.mayStop().stream().anyMatch(user -> Nvidia.FABRIC_SERVICES.contains(user.name()) && stops(user));
    }

    /** Whether the moves take something away from that user of the host's. */
    boolean disturbs(HostGpuClient user) {
        if (user.name().equals(NvSwitch.MANAGER_SERVICE) && moving.stream().anyMatch(host.fabric()::has)) {
            return true;
        }
        // sriov-manage needs an idle GPU. The vGPU manager's own daemon is not in its way, and serves the other GPUs'
        // VMs.
        var lent = partitions.stream()
                .filter(card -> card.changesFunctions() && !Nvidia.FABRIC_SERVICES.contains(user.name()))
                .toList();
        return Stream.concat(letGo().stream(), lent.stream().map(PartitionPlanner::gpu))
                .anyMatch(f -> user.kind() == HostGpuClient.Kind.CONSOLE
                        ? f.address().equals(host.console().gpu()) && moving.contains(f)
                        : f.isOn(Nvidia.DRIVER) && !goal.ownsDriver());
    }

    /** The GPUs that even the driver's own daemons must close. */
    private List<PciFunction> letGo() {
        return Stream.concat(
                        moving.stream(),
                        partitions.stream()
                                .filter(PartitionPlanner::changesMode)
                                .map(PartitionPlanner::gpu))
                .distinct()
                .toList();
    }

    /** They come before anything that starts a container with GPUs, and they take nothing away from a running one. */
    private List<Step> deviceFileSteps() {
        var wanted = host.deviceFiles();
        if (goal.operand(OperandKind.VALIDATOR).isEmpty() || goal.driver().isPresent()) {
            return List.of();
        }
        var uvm = new Step.Start(new HostGpuClient(HostGpuClient.Kind.MODULE, Nvidia.UVM_MODULE));
        return Stream.concat(
                        (wanted.lacksUvm() ? List.<Step>of(uvm) : List.<Step>of()).stream(),
                        wanted.missing().stream()
                                .map(node -> new Step.Direct(
                                        "CreateDeviceNode", node.path(), new HostWrite.CreateDeviceNode(node))))
                .toList();
    }

    private PartitionSteps partitionSteps() {
        return new PartitionSteps(goal, host, driver, partitions);
    }

    private List<Step> releasing() {
        var steps = new ArrayList<Step>();
        goal.mayStop().stream().filter(this::stops).forEach(user -> steps.add(new Step.Stop(user)));
        if (host.container().running() == Running.OURS) {
            // A driver container's persistence daemon cannot be stopped by itself, but lets go of one GPU on request.
            var held = letGo().stream()
                    .filter(f -> !driver.isCleared()
                            || partitions.stream()
                                    .anyMatch(card -> card.gpu().equals(f)
                                            && card.changesMode()
                                            && !partitionSteps().staysOnNvidia(card)))
                    .toList();
            held.stream()
                    .filter(f -> goal.ownsDriver()
                            && usage.processes().stream()
                                    .anyMatch(p -> cluster.isDriverDaemon(p)
                                            && p.names(f)
                                            && (moving.contains(f)
                                                    || p.command().startsWith(DriverFiles.PERSISTENCE_DAEMON))))
                    .toList()
                    .forEach(f -> steps.add(new Step.Direct(
                            "ReleaseGpu", f.address().toString(), new HostWrite.EndPersistence(f.address()))));
        }
        return steps;
    }

    private List<Step> hostWork() {
        var steps = releasing();
        if (driver.isCleared()) {
            steps.addAll(driver.teardown().steps());
        }
        steps.addAll(partitionSteps().strandedFunctions());
        bindings.stream().filter(b -> !inPlace(b)).forEach(b -> steps.add(new Step.Bind(b)));
        boolean nouveauIdle = host.functions().stream()
                .allMatch(f -> !f.isOn(NOUVEAU)
                        || bindings.stream()
                                .anyMatch(b -> b.address().equals(f.address()) && !NOUVEAU.equals(b.driver())));
        if (driver.isWanted() && driver.isCleared() && host.modules().containsKey(NOUVEAU) && nouveauIdle) {
            steps.add(new Step.Stop(new HostGpuClient(HostGpuClient.Kind.MODULE, NOUVEAU)));
        }
        return steps;
    }

    private boolean stops(HostGpuClient user) {
        return usage.isRunning(user, host) && disturbs(user);
    }

    private boolean inPlace(DriverBinding binding) {
        boolean overrideMatches =
                Objects.equals(binding.override(), usage.overrides().get(binding.address()));
        boolean exact = goal.purpose() == DesiredHostState.Purpose.ROLL_BACK;
        return host.find(binding).filter(f -> f.isOn(binding.driver())).isPresent()
                && (overrideMatches || (!exact && binding.driver() != null))
                && !(exact && usage.unbindLocks().getOrDefault(binding.address(), false));
    }
}
