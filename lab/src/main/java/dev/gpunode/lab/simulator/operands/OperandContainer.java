package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.OpenFailedException;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.lab.simulator.kubelet.Container;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The life that every operand's pod has: the pull, the wait for markers, crashes and their back-off. */
public final class OperandContainer implements Container {
    /** A pod annotation: each new value is a SIGKILL for the container's main process. */
    public static final String KILL = "lab.gpunode.dev/kill";

    /** A driver pod's annotation: with {@code halfway}, its shutdown dies while it unmounts. */
    public static final String SHUTDOWN = "lab.gpunode.dev/shutdown";

    private static final int MAX_DOUBLINGS = 4;

    private final Privileged host;
    private final OperandSpec spec;
    private final Supplier<OperandProgram> program;
    private final Validator validator;
    private @Nullable OperandProgram running;
    private boolean created;
    private int restarts;
    private int crashesInARow;
    private String lastKill = "";
    private String lastCrash = "";
    private Instant nextStart = Instant.MIN;

    private OperandContainer(Privileged host, OperandSpec spec, Supplier<OperandProgram> program, Validator validator) {
        this.validator = validator;
        this.host = host;
        this.spec = spec;
        this.program = program;
    }

    /** Empty unless the pod has an operand's label. */
    public static Optional<Container> of(Pod pod, SimulatedHost host, DeviceManager devices) {
        var spec = new OperandSpec(pod);
        var validator = new Validator(host.privileged());
        Map<String, Supplier<OperandProgram>> programs = Map.of(
                "validator",
                validator::run,
                "driver",
                () -> new Driver(host, spec),
                "vgpu-manager",
                () -> new VgpuManager(host, spec),
                "toolkit",
                () -> new Toolkit(host, spec),
                "device-plugin",
                () -> new DevicePlugin(host, spec, devices),
                "sandbox-device-plugin",
                () -> DevicePlugin.forVirtualMachines(host, spec, devices),
                "feature-discovery",
                () -> new NvmlClient(host, spec, "gpu-feature-discovery"),
                "metrics-exporter",
                () -> new NvmlClient(host, spec, "dcgm-exporter"));
        return programs.entrySet().stream()
                .filter(kind -> pod.getMetadata().getLabels().containsKey("operand.gpunode.dev/" + kind.getKey()))
                .findFirst()
                .map(kind -> new OperandContainer(host.privileged(), spec, kind.getValue(), validator));
    }

    @Override
    public State run(Pod pod) {
        var kill = pod.getMetadata().getAnnotations().getOrDefault(KILL, lastKill);
        if (!kill.equals(lastKill) && running != null) {
            running.crash();
            running = null;
            backOff("Killed");
        }
        lastKill = kill;
        if (Instant.now().isBefore(nextStart)) {
            return new Waiting("CrashLoopBackOff", lastCrash, restarts);
        }
        var obstacle = created ? Optional.<State>empty() : obstacle();
        if (obstacle.isPresent()) {
            return obstacle.get();
        }
        created = true;
        try {
            return new Running(advance(), restarts);
        } catch (OperandProgram.Crash | OpenFailedException e) {
            backOff(String.valueOf(e.getMessage()));
            return new Waiting("CrashLoopBackOff", lastCrash, restarts);
        }
    }

    @Override
    public Optional<InitResult> initResult() {
        return validator.last();
    }

    @Override
    public State end(Pod pod) {
        if (running != null) {
            running.shutDown(pod);
        }
        exit();
        return new Exited(restarts);
    }

    @Override
    public void kill() {
        exit();
        restarts += created ? 1 : 0;
        created = false;
        crashesInARow = 0;
        nextStart = Instant.MIN;
    }

    /** A container with no probe is Ready while its script waits. */
    private boolean advance() {
        if (running == null) {
            if (!OperandSpec.markersOf(spec.main()).stream().allMatch(marker -> OperandSpec.isMarked(host, marker))) {
                return spec.main().getReadinessProbe() == null;
            }
            if (spec.main().getCommand().contains("await")
                    && !OperandSpec.isMarked(host, OperandSpec.VALIDATIONS + "driver-ready")) {
                throw new OperandProgram.Crash("The driver is not ready");
            }
            running = program.get();
        }
        // The validator uses only the image's shell.
        if (spec.tag().contains("broken")
                && validator.last().isEmpty()
                && !(running instanceof Driver || running instanceof VgpuManager)) {
            throw new OperandProgram.Crash("Exited with status 1");
        }
        boolean ready = running.advance();
        crashesInARow = ready ? 0 : crashesInARow;
        return ready;
    }

    private Optional<State> obstacle() {
        var pod = spec.pod().getSpec();
        if (pod.getRuntimeClassName() != null && !new RuntimeHandlers(host).has(pod.getRuntimeClassName())) {
            return Optional.of(new Waiting("ContainerCreating", "No runtime for \"nvidia\" is configured", restarts));
        }
        var noImage = Registry.failure(spec.main().getImage(), restarts);
        if (noImage.isPresent()) {
            return noImage;
        }
        return pod.getInitContainers().stream()
                .flatMap(init -> OperandSpec.markersOf(init).stream())
                .filter(marker -> !OperandSpec.isMarked(host, marker))
                .findFirst()
                .map(marker -> new Waiting("PodInitializing", "Waiting for " + marker, restarts));
    }

    private void backOff(String cause) {
        exit();
        restarts++;
        lastCrash = cause;
        nextStart = Instant.now().plusSeconds(1L << Math.min(crashesInARow++, MAX_DOUBLINGS));
    }

    private void exit() {
        if (running != null) {
            running.exit();
        }
        running = null;
    }
}
