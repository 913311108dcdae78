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
import dev.gpunode.lab.simulator.operands.MpsClient;
import dev.gpunode.lab.simulator.operands.SimulatedOperand;
import dev.gpunode.lab.simulator.operands.Validation;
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
    private static final int JOB_PID = 4000;
    private static final Map<String, Integer> LODGER_PIDS =
            Map.of(ProtectedPod.BARE, 4100, ProtectedPod.TOLERANT, 4200);
    private static final int FIRST_DRIVER_PID = 10_000;

    final Devices devices;
    private final World world;
    private final Timeline time;
    private final SimNode node;
    private final Controllers controllers;
    private final Alarm alarm;
    private final SimulatedOperand.Node machine;
    private final Map<String, PodWorker> pods = new TreeMap<>();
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
        return pods.values().stream()
                .anyMatch(pod -> pod instanceof WorkloadWorker job
                        && job.lifecycle.isRunning()
                        && job.client != null
                        && job.client.isConnected());
    }

    void powerOff() {
        pods.values().forEach(PodWorker::powerOff);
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
            world.cluster.setNodeStatus(
                    node.name, node.host.bootId(), true, devices.manager.resources(), devices.manager.resources());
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
            if (current == null || (current.facts().terminating() && time.now() >= slowUntil)) {
                pod.remove();
            }
        }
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
                new PodWorker(pod) {
                    @Override
                    public Optional<Program> start() {
                        return Optional.of(Program.IDLE);
                    }
                };
            default -> new WorkloadWorker(pod, role);
        };
    }

    /** Runs and reports one pod. */
    private abstract class PodWorker implements ContainerLifecycle.Starter {
        final PodView view;
        final ContainerLifecycle lifecycle = new ContainerLifecycle(Kubelet.this, BackOff.KUBERNETES, this);

        PodWorker(PodView view) {
            this.view = view;
        }

        @Override
        public boolean pullImages() {
            return true;
        }

        void advance() {
            lifecycle
                    .advance()
                    .ifPresent(message -> time.tell(() ->
                            "pod " + view.name() + " exits: " + message.strip().replace('\n', ' ')));
        }

        void powerOff() {
            lifecycle.powerOff();
        }

        void terminate() {
            lifecycle.terminate();
        }

        PodView status() {
            return view;
        }

        boolean isReadyAgent() {
            return false;
        }

        final void report() {
            var stored = world.cluster.pods(node.name).get(view.name());
            if (stored != null && !stored.facts().terminating()) {
                world.cluster.putPod(node.name, status(), isReadyAgent());
            }
        }

        final void remove() {
            time.tell(() -> "pod " + view.name() + " is gone");
            terminate();
            devices.release(view.uid());
            pods.remove(view.name());
            world.cluster.removePod(node.name, view.name());
        }
    }

    private final class AgentWorker extends PodWorker {
        AgentWorker(PodView view) {
            super(view);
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

        OperandWorker(PodView view, Operand definition) {
            super(view);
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
                    || (!initialized && operand.awaitsNetworkDriver())) {
                return Optional.empty();
            }
            initialized = true;
            boolean isDriverStack = !kind.isAddOn() && kind != OperandKind.VALIDATOR;
            var program = operand.start(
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
            super(view);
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

    /** A user's GPU pod or virtual machine. */
    private final class WorkloadWorker extends PodWorker {
        private final String role;
        private Allocatable given;
        private MpsClient client;
        private long endsAt = Timeline.NEVER;

        WorkloadWorker(PodView view, String role) {
            super(view);
            this.role = role;
        }

        @Override
        void advance() {
            if (time.now() >= endsAt && node.isConnected()) {
                remove();
            } else {
                super.advance();
            }
        }

        /** After a reboot, the pod waits until its device is advertised again. One container in three never opens its GPU. */
        @Override
        public Optional<Program> start() {
            given = devices.given().get(view.uid());
            if (given == null && !admit()) {
                return Optional.empty();
            }
            client = null;
            return devices.find(given)
                    .filter(device -> devices.manager.isAdvertised(given))
                    .map(device ->
                            !device.kind().isForVirtualMachines() && time.oneIn(3) ? Program.IDLE : open(device));
        }

        private Program open(Allocatable device) {
            client = devices.manager
                    .termsOfPod(view.uid())
                    .mpsPipe()
                    .map(pipe -> new MpsClient(node.host, pipe))
                    .orElse(null);
            // These pods run at the same time. A name ends with the pod's number.
            int offset = given.isReplica() || world.crowded
                    ? Integer.parseInt(view.name().substring(view.name().lastIndexOf('.') + 1)) % 100
                    : 0;
            var process = new DeviceHolder(
                    node.host, LODGER_PIDS.getOrDefault(role, JOB_PID) + offset, view.uid(), "job", device.nodes());
            return client == null ? process : new MpsJob(client, process);
        }

        /** Gives the pod a random free device. A pod that cannot get one fails. */
        private boolean admit() {
            var free = devices.free().stream()
                    .filter(device ->
                            device.kind().isForVirtualMachines() == (view.use() == PodView.Use.VIRTUAL_MACHINE))
                    .toList();
            if (free.isEmpty() || !node.isConnected()) {
                endsAt = time.now();
                wake();
                return false;
            }
            // Fewer combinations of replicas let more readings of hosts be reused.
            given = time.pick(free.get(0).isReplica() ? List.of(free.get(0), free.get(free.size() - 1)) : free);
            devices.give(view.uid(), given);
            world.sharing.admitted(node);
            time.tell(() -> "pod " + view.name() + " gets " + given.id());
            if ((world.pace == RolloutSettings.PATIENT || world.workloadsEnd) && !role.equals(ProtectedPod.TOLERANT)) {
                long lifetime = time.between(20 * Timeline.SECOND, 5 * Timeline.MINUTE);
                endsAt = time.now() + lifetime;
                syncAfter(lifetime);
            }
            return true;
        }
    }
}
