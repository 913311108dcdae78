package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.OpenFailedException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Runs a node's pods, and reports on them and on the Node whenever it can reach the API server. */
final class Kubelet {
    static final String AGENT = "gpunode-agent";

    final Devices devices;

    private final World world;
    private final Timeline time;
    private final SimNode node;
    private final Controllers controllers;
    private final Alarm alarm;
    private final Map<String, Running> pods = new TreeMap<>();
    private long slowUntil;
    private long unreadyUntil;
    private int agentBars;
    private int driverRuns;

    Kubelet(World world, SimNode node) {
        this.world = world;
        this.node = node;
        time = world.time;
        devices = new Devices(node.host);
        controllers = new Controllers(world, node);
        alarm = new Alarm(time, this::sync);
    }

    void wake() {
        alarm.in(time.between(100, 3000));
    }

    /** SIGKILL for the main process of each container whose pod's name begins so. */
    void kill(String prefix, long downFor) {
        for (var pod : pods.values()) {
            if (pod.facts.name().startsWith(prefix) && pod.program != null) {
                pod.program.crash();
                pod.exited(downFor);
            }
        }
        wake();
    }

    /** Pods that are told to stop take until then. */
    void slowDown(long duration) {
        slowUntil = Math.max(slowUntil, time.now() + duration);
        time.after(duration, this::wake);
    }

    void failAgentProbe(long duration) {
        unreadyUntil = Math.max(unreadyUntil, time.now() + duration);
        wake();
        time.after(duration, this::wake);
    }

    /** Adds a cause that keeps the agent from starting, or with -1 takes one away. */
    void keepAgentDown(int causes) {
        agentBars += causes;
        if (causes > 0) {
            kill(AGENT, 0);
        }
        wake();
    }

    void powerOff() {
        for (var pod : pods.values()) {
            if (pod.program != null) {
                pod.program.exit();
                pod.exited(0);
            }
        }
        driverRuns = 0;
    }

    private void sync() {
        world.record(copy -> copy.node(node.name).kubelet.sync());
        var cluster = world.cluster;
        boolean connected = node.isConnected();
        if (node.up) {
            if (connected) {
                readPods();
                world.pulls.sync(node.name);
            }
            List.copyOf(pods.values()).forEach(Running::advance);
            devices.offer(
                    "kubevirt",
                    devices.present().stream()
                            .filter(unit -> unit.kind() == Allocatable.Kind.VENDOR_VGPU)
                            .toList());
        }
        if (connected) {
            pods.values().forEach(Running::publish);
            cluster.setNodeStatus(node.name, node.host.bootId(), true, devices.resources());
        }
        if (time.now() >= world.apiDownUntil() && node.object() != null) {
            controllers.run(node.object());
            world.countOperandPods();
        }
    }

    private void readPods() {
        var stored = world.cluster.pods(node.name);
        stored.forEach((name, pod) -> pods.computeIfAbsent(name, same -> new Running(pod.facts())));
        for (var pod : List.copyOf(pods.values())) {
            var now = stored.get(pod.facts.name());
            if (now == null || (now.facts().terminating() && time.now() >= slowUntil)) {
                pod.remove();
            }
        }
    }

    /** A pod as the kubelet holds it. */
    private final class Running {
        private final PodView facts;
        private final String role;
        private final Operand operand;
        private Program program;
        private boolean pulled;
        private boolean ready;
        private Instant readySince;
        private OperandPod.Check check;
        private int restarts;
        private int crashes;
        private long notBefore;
        private long endsAt = Timeline.NEVER;

        Running(PodView facts) {
            this.facts = facts;
            role = Controllers.roleOf(facts);
            operand = world.cluster.operands.get(role);
        }

        void advance() {
            try {
                if (time.now() >= endsAt && node.isConnected()) {
                    remove();
                    return;
                }
                if (program == null && time.now() >= notBefore) {
                    program = start();
                }
                ready = program != null && program.advance();
                readySince = !ready
                        ? null
                        : readySince != null ? readySince : time.instant().truncatedTo(ChronoUnit.SECONDS);
                crashes = ready ? 0 : crashes;
            } catch (Program.Crash | OpenFailedException e) {
                time.tell(() -> "pod " + facts.name() + " exits: " + e.getMessage());
                if (program != null) {
                    program.exit();
                }
                exited(Math.min(5 * Timeline.MINUTE, 10 * Timeline.SECOND << Math.min(crashes++, 5)));
            }
        }

        private boolean hasImages() {
            pulled = pulled
                    || operand == null
                    || Programs.imagesOf(operand).stream().allMatch(image -> world.pulls.pull(node.name, image));
            return pulled;
        }

        /** Null if it cannot start yet. */
        private Program start() {
            if (!hasImages()) {
                return null;
            }
            if (operand != null && operand.kind() == OperandKind.VALIDATOR) {
                return Programs.mayStart(role, operand, node.host) ? validate() : null;
            }
            if (operand != null) {
                return Programs.mayStart(role, operand, node.host)
                        ? Programs.of(operand, facts.uid(), operand.kind().isAddOn() ? 0 : driverRuns++, node)
                        : null;
            }
            return switch (role) {
                case AGENT -> agentBars == 0 && node.isConnected() && node.object() != null ? startAgent() : null;
                case Controllers.FOREIGN -> foreignMayStart() ? Programs.client(node.host, facts.uid(), 3000) : null;
                default -> startWorkload();
            };
        }

        private Program validate() {
            check = Programs.check(node.host);
            if (check.exitCode() != 0) {
                throw new Program.Crash(check.output());
            }
            world.harm.containerSawGpus(node);
            return Programs.idle();
        }

        /** NVIDIA's own operands wait for this marker. */
        private boolean foreignMayStart() {
            return node.host.isLoaded("nvidia")
                    && !node.host.isLoaded("nvidia_vgpu_vfio")
                    && (world.fleet.hasOwnDriver()
                            || node.host.files().containsKey(Programs.VALIDATIONS + "driver-ready"));
        }

        private Program startAgent() {
            node.agent.start();
            return new Program() {
                @Override
                public boolean advance() {
                    return true;
                }

                @Override
                public void exit() {
                    node.agent.stop();
                }
            };
        }

        /** One that cannot be given a device fails. One that has its device waits, after a reboot, for the plugin to offer it. */
        private Program startWorkload() {
            var unit = devices.given().get(facts.uid());
            if (unit == null) {
                var free = devices.free().stream()
                        .filter(each ->
                                each.kind().isForVirtualMachines() == (facts.use() == PodView.Use.VIRTUAL_MACHINE))
                        .toList();
                if (free.isEmpty() || !node.isConnected()) {
                    endsAt = time.now();
                    wake();
                    return null;
                }
                unit = time.pick(free);
                devices.give(facts.uid(), unit);
                time.tell(() -> "pod " + facts.name() + " gets "
                        + devices.given().get(facts.uid()).id());
                if ((world.pace == Pace.PATIENT || world.workloadsEnd) && !role.equals(Lodger.TOLERANT)) {
                    long life = time.between(20 * Timeline.SECOND, 5 * Timeline.MINUTE);
                    endsAt = time.now() + life;
                    time.after(life, Kubelet.this::wake);
                }
            }
            var found = devices.find(unit).filter(devices::isOffered).orElse(null);
            if (found == null) {
                return null;
            }
            return !found.kind().isForVirtualMachines() && time.oneIn(3)
                    ? Programs.idle()
                    : Programs.holder(
                            node.host,
                            role.equals(Lodger.BARE) ? 4100 : role.equals(Lodger.TOLERANT) ? 4200 : 4000,
                            Programs.process(facts.uid(), "job", found.nodes()));
        }

        void exited(long backOff) {
            program = null;
            ready = false;
            readySince = null;
            restarts++;
            notBefore = time.now() + backOff;
            time.after(backOff, Kubelet.this::wake);
        }

        void publish() {
            var stored = world.cluster.pods(node.name).get(facts.name());
            if (stored == null || stored.facts().terminating()) {
                return;
            }
            var state = facts.operand();
            var waiting =
                    !hasImages() ? "ImagePullBackOff" : program == null && restarts > 0 ? "CrashLoopBackOff" : null;
            var now = state == null
                    ? facts
                    : new PodView(
                            facts.namespace(),
                            facts.name(),
                            facts.uid(),
                            facts.use(),
                            facts.gates(),
                            false,
                            false,
                            List.of(),
                            new OperandPod(
                                    state.kind(),
                                    state.revision(),
                                    ready,
                                    restarts,
                                    waiting,
                                    state.createdAt(),
                                    ready ? readySince : null,
                                    check));
            world.cluster.putPod(node.name, now, ready && role.equals(AGENT) && time.now() >= unreadyUntil);
        }

        void remove() {
            time.tell(() -> "pod " + facts.name() + " is gone");
            if (program != null) {
                program.shutDown();
                program.exit();
            }
            devices.give(facts.uid(), null);
            pods.remove(facts.name());
            world.cluster.removePod(node.name, facts.name());
        }
    }
}
