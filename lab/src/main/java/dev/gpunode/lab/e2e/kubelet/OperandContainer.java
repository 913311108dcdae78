package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.RuntimeHandlers;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.kubelet.Program;
import dev.gpunode.lab.simulator.operands.DriverContainer;
import dev.gpunode.lab.simulator.operands.Images;
import dev.gpunode.lab.simulator.operands.OperandSpec;
import dev.gpunode.lab.simulator.operands.SimulatedOperand;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.List;
import java.util.Optional;

/** An operand's pod on a simulated host. Tests inject faults through its annotations. */
public final class OperandContainer implements Container {
    /** A pod annotation. Each new value sends SIGKILL to the container's main process. */
    public static final String KILL = "lab.gpunode.dev/kill";

    /** A driver pod's annotation. With the value {@code halfway}, the shutdown dies while it unmounts. */
    public static final String SHUTDOWN = "lab.gpunode.dev/shutdown";

    private final Privileged host;
    private final OperandSpec spec;
    private final SimulatedOperand operand;
    private final ContainerLifecycle lifecycle;
    private boolean initialized;
    private String lastKill = "";
    private String lastCrash = "";

    private OperandContainer(Privileged host, DeviceManager devices, OperandSpec spec, String uid) {
        this.host = host;
        this.spec = spec;
        operand = new SimulatedOperand(host, devices, KubeletClock.SYSTEM, spec, uid);
        lifecycle = new ContainerLifecycle(KubeletClock.SYSTEM, BackOff.SHORT, new Starter());
    }

    /** Empty unless the pod is an operand that the simulator models. */
    static Optional<Container> of(Pod pod, Privileged host, DeviceManager devices) {
        return OperandSpec.of(pod.getMetadata().getLabels(), pod.getSpec())
                .filter(SimulatedOperand::isModelled)
                .map(spec -> new OperandContainer(
                        host, devices, spec, pod.getMetadata().getUid()));
    }

    @Override
    public State run(Pod pod) {
        var kill = pod.getMetadata().getAnnotations().getOrDefault(KILL, lastKill);
        if (!kill.equals(lastKill) && lifecycle.isRunning()) {
            lifecycle.kill();
            lastCrash = "Killed";
        }
        lastKill = kill;
        var runtimeClass = spec.pod().getRuntimeClassName();
        if (!initialized && runtimeClass != null && !new RuntimeHandlers(host).has(runtimeClass)) {
            return new Waiting("ContainerCreating", "No runtime for \"nvidia\" is configured", lifecycle.restarts());
        }
        // The back-off can expire at any moment, so it is read before the attempt that it would have prevented.
        boolean wasBackingOff = lifecycle.isBackingOff();
        var crash = lifecycle.advance();
        lastCrash = crash.orElse(lastCrash);
        return state(wasBackingOff || crash.isPresent());
    }

    @Override
    public Optional<InitResult> initResult() {
        return operand.validation().map(result -> new InitResult("validate", result.exitCode(), result.output()));
    }

    @Override
    public State end(Pod pod) {
        if ("halfway".equals(pod.getMetadata().getAnnotations().get(SHUTDOWN))) {
            operand.dieWhileUnmounting();
        }
        lifecycle.terminate();
        return new Exited(lifecycle.restarts());
    }

    @Override
    public void kill() {
        lifecycle.powerOff();
        lifecycle.forgetBackOff();
        initialized = false;
    }

    private State state(boolean backingOff) {
        int restarts = lifecycle.restarts();
        if (lifecycle.isRunning()) {
            return new Running(lifecycle.isReady(), restarts);
        }
        if (backingOff) {
            return new Waiting(ContainerLifecycle.CRASH_LOOP_BACK_OFF, lastCrash, restarts);
        }
        if (!lifecycle.hasImages()) {
            return PullContainer.failure(spec.main().getImage(), restarts);
        }
        // A container with no probe is ready while its start script waits for a marker.
        return initialized
                ? new Running(spec.main().getReadinessProbe() == null, restarts)
                : new Waiting("PodInitializing", "Waiting for " + String.join(", ", spec.initMarkers()), restarts);
    }

    /** After gpunode has been uninstalled, a driver that is up counts as every marker. */
    private boolean areMarked(List<String> markers) {
        return markers.stream().allMatch(host::exists)
                || host.read(Privileged.UNATTENDED)
                        .filter(settings ->
                                settings.startsWith("IS_HOST_DRIVER=true") || host.exists(DriverContainer.READY))
                        .isPresent();
    }

    private final class Starter implements ContainerLifecycle.Starter {
        @Override
        public boolean pullImages() {
            return Images.exists(spec.main().getImage());
        }

        /** Init containers run once in each boot. The main container's script waits at every start. */
        @Override
        public Optional<Program> start() {
            initialized = initialized || areMarked(spec.initMarkers());
            if (!initialized || !areMarked(spec.mainMarkers())) {
                return Optional.empty();
            }
            if (spec.main().getCommand().contains("await")
                    && !areMarked(List.of(OperandSpec.VALIDATIONS + "driver-ready"))) {
                throw new Program.Crash("The driver is not ready");
            }
            return Optional.of(operand.start(0));
        }
    }
}
