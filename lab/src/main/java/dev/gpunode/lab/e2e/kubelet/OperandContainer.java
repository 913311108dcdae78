package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.RuntimeHandlers;
import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.kubelet.Program;
import dev.gpunode.lab.simulator.operands.DriverContainer;
import dev.gpunode.lab.simulator.operands.Images;
import dev.gpunode.lab.simulator.operands.OperandSpec;
import dev.gpunode.lab.simulator.operands.SimulatedOperand;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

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
    private final ApiConfigSource source;
    private final MetricsPort port;
    private Map<String, State> states = Map.of();
    private boolean initialized;
    private boolean serving;
    private String lastKill = "";
    private String lastCrash = "";

    OperandContainer(
            Privileged host,
            SimulatedOperand.Node node,
            OperandSpec spec,
            String uid,
            ApiConfigSource source,
            MetricsPort port) {
        this.host = host;
        this.spec = spec;
        this.source = source;
        this.port = port;
        operand = new SimulatedOperand(node, spec, uid, source);
        lifecycle = new ContainerLifecycle(node.clock(), node.backOff(), new Starter());
    }

    @Override
    public State run(Pod pod) {
        source.beginSync();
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
        serveMetrics();
        var others = new HashMap<String, State>();
        for (int i = 0; initialized && i < spec.sidecars().size(); i++) {
            var container = spec.sidecars().get(i);
            others.put(
                    container.getName(),
                    runSidecar(container, operand.sidecars().get(i)));
        }
        states = others;
        return state(wasBackingOff || crash.isPresent(), others);
    }

    @Override
    public Details details() {
        var results = operand.validations().stream()
                .map(result -> new InitResult(result.container(), result.exitCode(), result.output()));
        return new Details(results.toList(), states, operand.metrics().map(any -> port.address()));
    }

    @Override
    public State end(Pod pod) {
        if ("halfway".equals(pod.getMetadata().getAnnotations().get(SHUTDOWN))) {
            operand.dieWhileUnmounting();
        }
        lifecycle.terminate();
        operand.sidecars().forEach(ContainerLifecycle::terminate);
        serveMetrics();
        states = Map.of();
        return new Exited(lifecycle.restarts());
    }

    @Override
    public void kill() {
        Stream.concat(Stream.of(lifecycle), operand.sidecars().stream()).forEach(container -> {
            container.powerOff();
            container.forgetBackOff();
        });
        serveMetrics();
        initialized = false;
    }

    /** The port belongs to the node, and another pod may have it by now. */
    private void serveMetrics() {
        var metrics = operand.metrics().filter(any -> lifecycle.isRunning());
        if (metrics.isPresent() || serving) {
            port.serve(metrics.orElse(null));
        }
        serving = metrics.isPresent();
    }

    private State runSidecar(io.fabric8.kubernetes.api.model.Container container, ContainerLifecycle sidecar) {
        sidecar.advance();
        return sidecar.isRunning()
                ? new Running(sidecar.isReady(), sidecar.restarts())
                : obstacleOf(container, sidecar.restarts())
                        .orElse(new Waiting(
                                ContainerLifecycle.CRASH_LOOP_BACK_OFF,
                                "The module is not loaded",
                                sidecar.restarts()));
    }

    private Optional<State> obstacleOf(io.fabric8.kubernetes.api.model.Container container, int restarts) {
        return PullContainer.obstacle(container.getImage(), operand.configErrorOf(container), restarts);
    }

    /** If an init container cannot start, its state is added to the others. */
    private State state(boolean backingOff, Map<String, State> others) {
        int restarts = lifecycle.restarts();
        if (lifecycle.isRunning()) {
            return new Running(lifecycle.isReady(), restarts);
        }
        if (backingOff) {
            return new Waiting(ContainerLifecycle.CRASH_LOOP_BACK_OFF, lastCrash, restarts);
        }
        for (var container : spec.startOrder()) {
            var obstacle = obstacleOf(container, restarts);
            if (obstacle.isPresent()) {
                others.put(container.getName(), obstacle.get());
                return new Waiting("PodInitializing", "", restarts);
            }
        }
        if (!operand.canStart()) {
            return new Waiting("ContainerCreating", "", restarts);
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
            return spec.startOrder().stream().allMatch(container -> Images.exists(container.getImage()));
        }

        /** Init containers run once in each boot. The main container's script waits at every start. */
        @Override
        public Optional<Program> start() {
            if (!operand.canStart()) {
                return Optional.empty();
            }
            initialized = initialized || (areMarked(spec.initMarkers()) && !operand.awaitsNetworkDriver());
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
