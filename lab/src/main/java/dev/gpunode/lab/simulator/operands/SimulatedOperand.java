package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.ConfigSource;
import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.kubelet.PodConfig;
import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.Container;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One operand pod on one host. It picks the program that models the operand's image. */
public final class SimulatedOperand {
    private static final Set<String> MODELLED = Set.of(
            "validator",
            "driver",
            "vgpu-manager",
            "toolkit",
            "device-plugin",
            "mps-control-daemon",
            "sandbox-device-plugin",
            "feature-discovery",
            "metrics-exporter",
            "dra-driver",
            "claim-check");

    final ContainerHost host;
    final DeviceManager devices;
    final KubeletClock clock;
    final OperandSpec spec;
    final String podUid;
    final PodConfig config;
    private final List<ContainerLifecycle> sidecars;
    private Map<String, String> variables = Map.of();
    private List<Validation> validations = List.of();
    private @Nullable MetricsExporter exporter;
    private boolean diesWhileUnmounting;

    /**
     * What the pods of one node have in common.
     *
     * @param pulls tries to pull an image, and returns whether the node now has it
     */
    public record Node(
            String name,
            ContainerHost host,
            DeviceManager devices,
            KubeletClock clock,
            BackOff backOff,
            Predicate<String> pulls) {}

    public SimulatedOperand(Node node, OperandSpec spec, String podUid, ConfigSource source) {
        host = node.host;
        devices = node.devices;
        clock = node.clock;
        config = new PodConfig(spec.pod(), spec.annotations(), node.name, source);
        sidecars = spec.sidecars().stream()
                .map(container -> new ContainerLifecycle(node.clock, node.backOff, new Sidecar(node, container)))
                .toList();
        this.spec = spec;
        this.podUid = podUid;
    }

    /** Whether the simulator knows what this operand's image does. {@link #start} runs any other as an NVML client. */
    public static boolean isModelled(OperandSpec spec) {
        return MODELLED.contains(spec.name());
    }

    /**
     * Starts one run of the program. The caller has already waited for the marker files, and for {@link #canStart}.
     *
     * @param preferredPid see {@link ContainerHost#start}. A driver container also uses the next pid
     */
    public Program start(int preferredPid) {
        variables = config.variablesOf(spec.main());
        return switch (spec.name()) {
            case "validator" -> validate();
            case "claim-check" ->
                finish(List.of(Validation.ofDevices(host, devices.dra().devicesOf(podUid))));
            case "driver" -> new DriverContainer(this, DriverContainer.Kind.DRIVER, preferredPid);
            case "vgpu-manager" -> new DriverContainer(this, DriverContainer.Kind.VGPU_MANAGER, preferredPid);
            default -> startAddOn(preferredPid);
        };
    }

    /** Whether the kubelet has the pod's volumes and variables. */
    public boolean canStart() {
        return config.canMountVolumes()
                && spec.startOrder().stream()
                        .allMatch(container -> configErrorOf(container).isEmpty());
    }

    public Optional<String> configErrorOf(Container container) {
        return config.errorOf(container);
    }

    /** Whether an init container of the driver still waits for the network driver. The caller has checked {@link #canStart}. */
    public boolean awaitsNetworkDriver() {
        var waiting = spec.initContainer("await-network-driver").filter(container -> host.hasConnectX());
        return waiting.filter(container -> !GpuDirectContainer.seesNetworkDriver(this, container))
                .isPresent();
    }

    /** In the order of {@link OperandSpec#sidecars}. The caller advances them once the init containers have finished. */
    public List<ContainerLifecycle> sidecars() {
        return sidecars;
    }

    /** The results of the last run of the validator or the claim check, in the order of its init containers. Empty for every other operand. */
    public List<Validation> validations() {
        return validations;
    }

    /** What the last run of the metrics exporter serves. Empty for every other operand. */
    public Optional<Supplier<String>> metrics() {
        return Optional.ofNullable(exporter).map(program -> program::metrics);
    }

    /** A variable of the main container, as it was when the container started. */
    Optional<String> variable(String name) {
        return Optional.ofNullable(variables.get(name)).filter(value -> !value.isEmpty());
    }

    /** The projected files of the main container. */
    Map<String, String> files() {
        return config.filesOf(spec.main());
    }

    Optional<String> file(String path) {
        return Optional.ofNullable(files().get(path)).or(() -> spec.onHost(path).flatMap(host::read));
    }

    /** Makes a driver container's shutdown fail after it has unmounted only a part of its root. */
    public void dieWhileUnmounting() {
        diesWhileUnmounting = true;
    }

    boolean diesWhileUnmounting() {
        return diesWhileUnmounting;
    }

    /** The check uses only its image's shell, so a broken tag affects only the admin's workload. */
    private Program validate() {
        var results = new ArrayList<Validation>();
        spec.initContainer(Validation.WORKLOAD)
                .ifPresent(workload -> results.add(Validation.ofWorkload(this, workload)));
        if (results.stream().allMatch(result -> result.exitCode() == 0)) {
            results.add(Validation.run(host));
        }
        return finish(results);
    }

    private Program finish(List<Validation> results) {
        validations = results;
        var last = results.get(results.size() - 1);
        if (last.exitCode() != 0) {
            throw new Program.Crash(last.output());
        }
        return Program.IDLE;
    }

    private Program startAddOn(int pid) {
        if (Images.isBroken(spec.tag())) {
            throw new Program.Crash("Exited with status 1");
        }
        return switch (spec.name()) {
            case "toolkit" -> new Toolkit(host, spec, podUid, pid);
            case "device-plugin" -> DevicePlugin.forContainers(this, pid);
            case "sandbox-device-plugin" -> DevicePlugin.forVirtualMachines(this);
            case "mps-control-daemon" -> new MpsControlDaemon(this, pid);
            case "dra-driver" -> new DraPlugin(this, pid);
            case "feature-discovery" -> new FeatureDiscovery(this, pid);
            case "metrics-exporter" -> {
                exporter = new MetricsExporter(this, pid);
                yield exporter;
            }
            default -> DeviceHolder.nvmlClient(host, pid, podUid, spec.name());
        };
    }

    private final class Sidecar implements ContainerLifecycle.Starter {
        private final Node node;
        private final Container container;

        Sidecar(Node node, Container container) {
            this.node = node;
            this.container = container;
        }

        @Override
        public boolean pullImages() {
            return node.pulls.test(container.getImage());
        }

        @Override
        public Optional<Program> start() {
            if (configErrorOf(container).isPresent()) {
                return Optional.empty();
            }
            return Optional.of(
                    spec.name().equals("mps-control-daemon")
                            ? new HookContainer(SimulatedOperand.this, container)
                            : new GpuDirectContainer(SimulatedOperand.this, container));
        }
    }
}
