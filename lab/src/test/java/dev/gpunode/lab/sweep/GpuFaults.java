package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.MINUTE;
import static dev.gpunode.lab.sweep.Timeline.SECOND;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.lab.simulator.host.Cure;
import dev.gpunode.lab.simulator.host.PcieError;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** The faults of GPUs, and the reboots that admins and other tools ask for. They have their own random numbers. */
final class GpuFaults {
    enum Kind {
        /** An application's own error, which is no fault of the GPU. */
        APPLICATION_XID,
        NEEDS_RESET,
        /** Its Xid asks for a reset, but only a reboot helps. */
        SURVIVES_RESET,
        /** Its Xid asks for a reset or a reboot, but neither helps. */
        SURVIVES_REBOOT,
        NEEDS_REBOOT,
        OFF_THE_BUS,
        PCIE_ERROR,
        NEEDS_SERVICE,
        /** Each repair helps, and the fault comes back soon afterwards. */
        RECURRING,
        /** A GPU of every node fails. */
        EPIDEMIC,
        REBOOT_REQUEST,
        /** A reboot is requested, and the node stays down after it. */
        NO_RETURN,
        KURED
    }

    private static final List<Integer> HARMLESS = List.of(13, 31, 43, 45);
    private static final List<Integer> RESET = List.of(48, 62, 95, 109, 119);
    private static final int LOST = 79;
    private static final int KEY_ROTATION = 151;
    private static final List<Integer> SERVICE = List.of(54, 64);

    private static final long LONG_LOST = 10 * MINUTE;

    private final World world;
    private final Timeline dice;

    /** The nodes on which a fault may have failed a change: a GPU was lost, or the policy has a soak. */
    private final Set<SimNode> mayHaveFailed = new HashSet<>();

    private boolean stopped;

    GpuFaults(World world, Timeline dice) {
        this.world = world;
        this.dice = dice;
    }

    /** Logs the Xid, and breaks the GPU until it gets that cure. Only a GPU on NVIDIA's driver can have an Xid. */
    static void xid(World world, GpuRecord gpu, int code, Cure cure) {
        if (!gpu.node.up || gpu.onNvidia().isEmpty()) {
            return;
        }
        world.time.tell(() -> "      FAULT Xid " + code + " on " + gpu + ", until " + cure);
        world.busyFor(0);
        if (RESET.contains(code)) {
            struck(world, gpu, FaultClass.RESET);
        } else if (SERVICE.contains(code)) {
            struck(world, gpu, FaultClass.SERVICE);
        } else if (code == LOST || code == KEY_ROTATION) {
            struck(world, gpu, FaultClass.REBOOT);
        }
        if (code == LOST) {
            gpu.isLost = true;
            gpu.node.struck = true;
            gpu.node.upsetAt = world.time.now();
        }
        gpu.node.host.xid(gpu.address, code, cure);
    }

    private static void struck(World world, GpuRecord gpu, FaultClass faultClass) {
        gpu.struck(faultClass, world.time.now());
        if (!gpu.node.object().hasJournal()) {
            world.soaks.struck(gpu.node);
        }
    }

    Kind draw() {
        return dice.oneIn(4) ? Kind.NEEDS_RESET : dice.pick(List.of(Kind.values()));
    }

    void inject(Kind kind, SimNode node) {
        if (stopped || node.object() == null || !node.up) {
            return;
        }
        world.time.tell(() -> "FAULT " + kind + " on " + node.name);
        var gpu = dice.pick(node.gpus);
        switch (kind) {
            case APPLICATION_XID -> xid(world, gpu, dice.pick(HARMLESS), Cure.NOT_NEEDED);
            case NEEDS_RESET -> xid(gpu, dice.pick(RESET), Cure.RESET);
            case SURVIVES_RESET -> xid(gpu, dice.pick(RESET), Cure.REBOOT);
            case SURVIVES_REBOOT -> xid(gpu, dice.oneIn(2) ? KEY_ROTATION : dice.pick(RESET), Cure.SERVICE);
            case NEEDS_REBOOT -> xid(gpu, KEY_ROTATION, Cure.REBOOT);
            case OFF_THE_BUS -> xid(gpu, LOST, Cure.REBOOT);
            case PCIE_ERROR -> failLink(gpu);
            case NEEDS_SERVICE -> xid(gpu, dice.pick(SERVICE), Cure.SERVICE);
            case RECURRING -> recur(gpu);
            case EPIDEMIC -> world.nodes.forEach(each -> inject(Kind.NEEDS_RESET, each));
            case REBOOT_REQUEST -> (dice.oneIn(2) ? world.nodes : List.of(node)).forEach(this::requestReboot);
            case NO_RETURN -> loseInReboot(node);
            case KURED -> kured(node, dice.between(10 * SECOND, 5 * MINUTE));
        }
    }

    private void xid(GpuRecord gpu, int code, Cure cure) {
        // The simulated GPU has one defect at a time, so a second one could hide the first from nvidia-smi.
        if (stopped || gpu.node.object() == null || gpu.isBroken()) {
            return;
        }
        xid(world, gpu, code, cure);
        if (gpu.isLost || world.health.soaks()) {
            mayHaveFailed.add(gpu.node);
        }
    }

    private void recur(GpuRecord gpu) {
        Runnable fault = () -> xid(gpu, dice.pick(RESET), Cure.RESET);
        gpu.afterwards = () -> {
            long delay = dice.between(10 * SECOND, 2 * MINUTE);
            world.busyFor(delay);
            world.time.after(delay, fault);
        };
        fault.run();
    }

    /** Nothing shows such an error again, so one in the middle of a transition would pass for the transition's own. */
    private void failLink(GpuRecord gpu) {
        var node = gpu.node;
        if (node.unplugged
                || gpu.isBroken()
                || Safety.checkpoint(node)
                        .filter(saved -> saved.journal() == null)
                        .isEmpty()
                || node.object().hasJournal()) {
            return;
        }
        gpu.struck(FaultClass.REBOOT, world.time.now());
        gpu.hasPcieError = true;
        node.host.addPcieErrors(gpu.address, PcieError.FATAL, 1);
        world.busyFor(0);
        if (world.health.soaks()) {
            mayHaveFailed.add(node);
        }
    }

    private void requestReboot(SimNode node) {
        if (!world.left && node.up && node.object() != null) {
            node.requestReboot();
        }
    }

    /** Another node then needs a repair, which must not take the slot of the lost one. */
    private void loseInReboot(SimNode node) {
        node.willStayDown = true;
        requestReboot(node);
        world.busyFor(LONG_LOST);
        world.time.after(
                LONG_LOST,
                () -> world.nodes.stream()
                        .filter(other -> other != node)
                        .findFirst()
                        .ifPresent(other -> inject(Kind.NEEDS_RESET, other)));
    }

    private void kured(SimNode node, long span) {
        if (node.isCordoned()) {
            return;
        }
        node.edit(NodeChange.NONE.annotate(WellKnownKeys.KURED_REBOOT, "now"));
        node.toggleCordon();
        world.busyFor(span);
        world.time.after(span, () -> {
            if (node.isCordoned()) {
                node.toggleCordon();
            }
            node.edit(NodeChange.NONE.annotate(WellKnownKeys.KURED_REBOOT, null));
        });
    }

    Set<Reason> excuses(SimNode node) {
        var reasons = new HashSet<>(stopped ? Set.of() : new HealthVerdict(world).excuses(node));
        if (mayHaveFailed.contains(node)) {
            reasons.addAll(Set.of(Reason.TRANSITION_FAILED, Reason.VALIDATION_FAILED));
        }
        if (hasForgottenItsFailure(node)) {
            reasons.add(Reason.ROLLOUT_HALTED);
        }
        return reasons;
    }

    /** An agent forgets a failed soak when it changes to another policy's revision. The first policy remembers it, and stays halted. */
    private boolean hasForgottenItsFailure(SimNode node) {
        return mayHaveFailed.contains(node)
                && world.safety.tried(node, world.target)
                && Safety.checkpoint(node)
                        .map(AgentCheckpoint::applied)
                        .filter(applied -> !applied.assignment().policy().equals(World.POLICY))
                        .isPresent();
    }

    /** What has stopped nodes, for the sweep's figures. */
    Set<String> causes() {
        var verdict = new Verdict(world);
        return world.nodes.stream()
                .filter(node -> excuses(node).contains(verdict.reason(node)) || verdict.waitsForFaultyNode(node))
                .map(node -> world.nodes.stream().anyMatch(any -> any.staysDown) ? Kind.NO_RETURN.name() : "GPU_FAULT")
                .collect(Collectors.toSet());
    }

    /** A technician mends each GPU while its host is off. The admin then clears the faults. */
    void remedy() {
        stopped = true;
        for (var node : world.nodes) {
            node.willStayDown = false;
            if (node.gpus.stream().anyMatch(gpu -> gpu.fault != null)) {
                Fleet.GPUS.forEach(node.host::service);
                node.reboot(20 * SECOND);
                world.busyFor(MINUTE);
                world.time.after(MINUTE, node::clearFaults);
            }
            if (node.staysDown) {
                node.powerOn();
            }
        }
    }

    /** The admin has retried the nodes that report a failure, and now retries those that only the policy remembers. */
    void retried() {
        world.nodes.stream()
                .filter(this::hasForgottenItsFailure)
                .forEach(node -> node.edit(NodeChange.NONE.annotate(WellKnownKeys.RETRY, "1")));
        mayHaveFailed.clear();
        world.soaks.forgetFaults();
    }
}
