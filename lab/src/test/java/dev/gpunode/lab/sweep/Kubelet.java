package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.kubelet.Program;
import dev.gpunode.lab.simulator.operands.DeviceHolder;
import dev.gpunode.lab.simulator.operands.DriverContainer;
import dev.gpunode.lab.simulator.operands.SimulatedOperand;
import dev.gpunode.lab.simulator.operands.Validation;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Connects the simulated kubelet to the sweep's cluster and clock. It reports the pods and the Node whenever the node can
 * reach the API server.
 */
final class Kubelet implements KubeletClock {
    static final String AGENT = "gpunode-agent";

    // Fixed pids make equal histories produce equal hosts, whose readings can then be cached.
    private static final int FIRST_ADD_ON_PID = 2000;
    private static final int FOREIGN_PID = 3000;

    private static final int FIRST_DRIVER_PID = 10_000;
    private static final long PROVIDER_STOP_TIME = 15 * Timeline.SECOND;

    final Devices devices;
    private final World world;
    private final Timeline time;
    private final SimNode node;
    private final Controllers controllers;
    private final Alarm alarm;
    private final SimulatedOperand.Node machine;
    private final Map<String, PodWorker> pods = new TreeMap<>();
    private final Map<String, Long> providersStopAt = new HashMap<>();
    private long slowUntil;
    private long agentUnreadyUntil;
    private int agentObstacles;
    private int driverStackStarts;

    Kubelet(World world, SimNode node) {
        this.world = world;
        this.node = node;
        time = world.time;
        devices = new Devices(node.host, time);
        controllers = new Controllers(world, node);
        alarm = new Alarm(time, this::sync);
        machine = new SimulatedOperand.Node(
                node.name,
                node.host,
                devices.manager,
                this,
                BackOff.KUBERNETES,
                image -> world.pulls.pull(node.name, image));
    }

    @Override
    public long millis() {
        return time.millis();
    }

    @Override
    public void syncAfter(long delayMillis) {
        time.after(delayMillis, this::wake);
    }

    /** Schedules a sync within the next three seconds. */
    void wake() {
        alarm.in(time.between(100, 3000));
    }

    /** Sends SIGKILL to the main process of each pod whose name starts with the prefix. */
    void kill(String prefix, long downFor) {
        for (var pod : pods.values()) {
            if (pod.view.name().startsWith(prefix)) {
                pod.lifecycle.kill(downFor);
            }
        }
        wake();
    }

    /** Keeps deleted pods running for the given time. */
    void slowDown(long duration) {
        slowUntil = Math.max(slowUntil, time.now() + duration);
        syncAfter(duration);
    }

    void failAgentProbe(long duration) {
        agentUnreadyUntil = Math.max(agentUnreadyUntil, time.now() + duration);
        wake();
        syncAfter(duration);
    }

    /** With 1, adds a cause that keeps the agent from starting. With -1, removes one. */
    void keepAgentDown(int causes) {
        agentObstacles += causes;
        if (causes > 0) {
            kill(AGENT, 0);
        }
        wake();
    }

    boolean hasMpsClient() {
        return pods.values().stream().anyMatch(pod -> pod instanceof WorkloadWorker job && job.isMpsClient());
    }

    boolean runs(OperandKind kind) {
        return pods.values().stream().anyMatch(pod -> pod.view.runs(kind) && pod.lifecycle.isRunning());
    }

    /** A driver container that waits at the start gate runs, but has not given the host a driver root. */
    boolean runsDriverPastGate() {
        return pods.values().stream()
                .anyMatch(pod -> pod instanceof OperandWorker worker
                        && pod.lifecycle.isRunning()
                        && worker.program instanceof DriverContainer driver
                        && !driver.isAtGate());
    }

    void forget(PodView pod) {
        pods.remove(pod.name());
    }

    void powerOff() {
        pods.values().forEach(PodWorker::powerOff);
        devices.manager.dra().restart();
        driverStackStarts = 0;
    }

    private void sync() {
        world.record(copy -> copy.node(node.name).kubelet.sync());
        boolean connected = node.isConnected();
        if (node.up) {
            if (connected) {
                readPods();
                world.pulls.sync(node.name);
            }
            List.copyOf(pods.values()).forEach(PodWorker::advance);
            // KubeVirt itself advertises the vGPUs on vendor-specific VFIO.
            var vgpus = devices.present().stream().filter(device -> device.kind() == Allocatable.Kind.VENDOR_VGPU);
            devices.manager.advertise("kubevirt", vgpus.toList(), Allocatable::resource);
        }
        if (connected) {
            pods.values().forEach(PodWorker::report);
            node.claims.publish();
            world.cluster.setNodeStatus(
                    node.name, node.host.bootId(), true, devices.manager.resources(), devices.manager.capacity());
        }
        if (time.now() >= world.apiDownUntil() && node.object() != null) {
            controllers.run(node.object());
            world.countOperandPods();
        }
    }

    private void readPods() {
        var stored = world.cluster.pods(node.name);
        stored.forEach((name, pod) -> pods.computeIfAbsent(name, same -> workerFor(pod.facts())));
        for (var pod : List.copyOf(pods.values())) {
            var current = stored.get(pod.view.name());
            if (current == null || (current.facts().terminating() && time.now() >= slowUntil && hasStopped(pod.view))) {
                pod.remove();
            }
        }
    }

    /** Where a node can change its provider, the old one is slow to stop, so that it would still run when the new one starts. */
    private boolean hasStopped(PodView pod) {
        if (!world.fleet.hasDra() || !(pod.runs(OperandKind.DEVICE_PLUGIN) || pod.runs(OperandKind.DRA_DRIVER))) {
            return true;
        }
        if (providersStopAt.putIfAbsent(pod.name(), time.now() + PROVIDER_STOP_TIME) == null) {
            syncAfter(PROVIDER_STOP_TIME);
        }
        return time.now() >= providersStopAt.get(pod.name());
    }

    private PodWorker workerFor(PodView pod) {
        var role = Controllers.roleOf(pod);
        var operand = world.cluster.operands.get(role);
        if (operand != null) {
            return new OperandWorker(pod, operand);
        }
        return switch (role) {
            case AGENT -> new AgentWorker(pod);
            case Controllers.FOREIGN -> new ForeignWorker(pod);
            case Pods.WEB_SERVER ->
                new PodWorker(world, node, pod) {
                    @Override
                    public Optional<Program> start() {
                        return Optional.of(Program.IDLE);
                    }
                };
            default -> new WorkloadWorker(world, node, pod, role);
        };
    }

    private final class AgentWorker extends PodWorker {
        AgentWorker(PodView view) {
            super(Kubelet.this.world, Kubelet.this.node, view);
        }

        @Override
        public Optional<Program> start() {
            if (agentObstacles > 0 || !node.isConnected() || node.object() == null) {
                return Optional.empty();
            }
            node.agent.start();
            return Optional.of(new Program() {
                @Override
                public boolean advance() {
                    return true;
                }

                @Override
                public void exit() {
                    node.agent.stop();
                }
            });
        }

        @Override
        boolean isReadyAgent() {
            return lifecycle.isReady() && time.now() >= agentUnreadyUntil;
        }
    }

    private final class OperandWorker extends PodWorker {
        private final OperandKind kind;
        private final Programs.Template template;
        private final SimulatedOperand operand;
        private boolean initialized;
        private Program program;

        OperandWorker(PodView view, Operand definition) {
            super(Kubelet.this.world, Kubelet.this.node, view);
            kind = definition.kind();
            template = Programs.templateOf(definition);
            operand = new SimulatedOperand(machine, template.spec(), view.uid(), world.cluster.configMaps);
        }

        @Override
        public boolean pullImages() {
            return template.images().stream().allMatch(machine.pulls());
        }

        @Override
        void advance() {
            super.advance();
            if (kind == OperandKind.FEATURE_DISCOVERY) {
                world.gpuLabels.readFile(node);
            }
            if (initialized) {
                operand.sidecars().forEach(ContainerLifecycle::advance);
            }
        }

        @Override
        void powerOff() {
            super.powerOff();
            operand.sidecars().forEach(ContainerLifecycle::powerOff);
            initialized = false;
        }

        @Override
        void terminate() {
            super.terminate();
            operand.sidecars().forEach(ContainerLifecycle::terminate);
        }

        @Override
        public Optional<Program> start() {
            if (!template.markers().stream().allMatch(node.host::exists)
                    || !operand.canStart()
                    || (!initialized && operand.awaitsNetworkDriver())
                    || !node.claims.prepare(view)) {
                return Optional.empty();
            }
            world.providers.starting(node, kind);
            initialized = true;
            boolean isDriverStack = !kind.isAddOn() && kind != OperandKind.VALIDATOR && kind != OperandKind.CLAIM_CHECK;
            program = operand.start(
                    isDriverStack
                            ? FIRST_DRIVER_PID + 2 * driverStackStarts++
                            : FIRST_ADD_ON_PID + 100 * kind.ordinal());
            if (kind == OperandKind.VALIDATOR) {
                world.harm.containerSawGpus(node);
            }
            return Optional.of(program);
        }

        @Override
        PodView status() {
            var created = view.operand();
            var check = operand.validations().stream()
                    .reduce((earlier, later) -> later)
                    .map(result -> new OperandPod.Check(
                            result.exitCode(),
                            result.output(),
                            result.container().equals(Validation.WORKLOAD)));
            var sidecars = operand.sidecars();
            boolean ready = lifecycle.isReady() && sidecars.stream().allMatch(ContainerLifecycle::isReady);
            var state = new OperandPod(
                    created.kind(),
                    created.revision(),
                    ready,
                    sidecars.stream().mapToInt(ContainerLifecycle::restarts).reduce(lifecycle.restarts(), Math::max),
                    waitingReason(),
                    created.createdAt(),
                    ready ? lifecycle.readySince() : null,
                    check.orElse(null),
                    List.of());
            return Pods.of(view.name(), view.uid(), view.use(), view.gates(), state);
        }

        private String waitingReason() {
            if (!lifecycle.hasImages()) {
                return ContainerLifecycle.IMAGE_PULL_BACK_OFF;
            }
            return !lifecycle.isRunning() && lifecycle.restarts() > 0 ? ContainerLifecycle.CRASH_LOOP_BACK_OFF : null;
        }
    }

    /** A pod of another operator that holds the GPUs. Like NVIDIA's own operands, it waits for the driver's marker. */
    private final class ForeignWorker extends PodWorker {
        ForeignWorker(PodView view) {
            super(Kubelet.this.world, Kubelet.this.node, view);
        }

        @Override
        public Optional<Program> start() {
            boolean driverReady = node.host.isLoaded("nvidia")
                    && !node.host.isLoaded("nvidia_vgpu_vfio")
                    && (world.fleet.hasOwnDriver() || node.host.exists(Programs.VALIDATIONS + "driver-ready"));
            return driverReady
                    ? Optional.of(DeviceHolder.nvmlClient(node.host, FOREIGN_PID, view.uid(), "nvml-client"))
                    : Optional.empty();
        }
    }
}
