package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.MINUTE;
import static dev.gpunode.lab.sweep.Timeline.SECOND;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.OpenFailedException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What can go wrong in a random schedule. A temporary fault ends by itself, and gpunode must then recover unaided. A lasting one
 * stays until an admin reads the status and acts.
 */
final class Faults {
    /** The order matters: each kind before {@code CORDON} marks its node as {@link SimNode#struck}. */
    enum Kind {
        KILL_AGENT,
        KILL_OPERATOR,
        REBOOT,
        FAILED_WRITE,
        LOST_REPLY,
        SLOW_REQUEST,
        STALE_WATCH,
        DROPPED_EVENTS,
        API_OUTAGE,
        NODE_CUT_OFF,
        AGENT_GONE,
        BLOCKED_KERNEL_WRITE,
        FAILING_KERNEL_WRITES,
        FAILING_PROBE,
        HOT_PLUG,
        NODE_RECREATED,
        DRIVER_CRASH,
        SLOW_PODS,
        DISRUPTION_BUDGET,
        HOST_PROCESS,
        LABEL_EDIT,
        FOREIGN_PAUSE,
        CORDON,
        TAINT_REMOVED,
        HOLD,
        SUSPEND,
        POLICY_CHANGE,
        ADMIN_TAINT,
        REGISTRY_UNREACHABLE,
        DAEMON_SETS_REFUSED,
        BARE_POD,
        TOLERANT_POD,
        NEW_NODE,
        PRIORITY_EDIT,
        POLICY_TIE,
        POLICY_RECREATED,
        UNINSTALL,
        /** Never drawn. It follows each edit of a policy that asks for approval. */
        APPROVAL_WITHHELD
    }

    /** @param node null for a fault of the whole policy */
    private record Lasting(Kind kind, SimNode node, Set<Reason> reasons, Runnable remedy) {
        boolean strikes(SimNode other) {
            return node == null || node == other;
        }
    }

    /** These outlive a lasting fault that has used up the retries, and ask an admin for one more step. */
    private static final Set<Reason> LINGERING =
            Set.of(Reason.TRANSITION_FAILED, Reason.VALIDATION_FAILED, Reason.REBOOT_REQUIRED);

    private static final List<String> EDITED = Stream.of("dcgm", "client", "nvsm", "device-plugin")
            .map(name -> DeployLabels.PREFIX + name)
            .toList();
    private static final String FOREIGN_PAUSE = "paused-for-driver-upgrade";
    private static final int STRANGER = 5000;
    private static final int CRASHES_OF_A_BROKEN_DRIVER = 3;

    private final World world;
    private final Timeline time;
    private final Mistakes mistakes;
    private final List<Lasting> lasting = new ArrayList<>();

    private final List<Lasting> mended = new ArrayList<>();

    private boolean stopped;

    Faults(World world) {
        this.world = world;
        time = world.time;
        mistakes = new Mistakes(world, this);
    }

    /** The reasons that a lasting fault on this very node makes true. A temporary fault excuses nothing. */
    Set<Reason> excuses(SimNode node) {
        return Stream.concat(
                        lasting.stream().filter(fault -> fault.strikes(node)).flatMap(fault -> fault.reasons.stream()),
                        mended.stream()
                                .filter(fault -> fault.strikes(node))
                                .flatMap(fault -> fault.reasons.stream())
                                .filter(LINGERING::contains))
                .collect(Collectors.toSet());
    }

    boolean anyLasts() {
        return !lasting.isEmpty();
    }

    /** The lasting faults that the nodes now give as their reasons. */
    Set<String> causes() {
        var verdict = new Verdict(world);
        var causes = new TreeSet<String>();
        for (var node : world.nodes) {
            lasting.stream()
                    .filter(fault -> fault.strikes(node)
                            && (fault.reasons.contains(verdict.reason(node)) || verdict.isDownFor(fault.reasons, node)))
                    .findFirst()
                    .map(fault -> fault.kind.name())
                    .or(() -> Optional.of(world.target.name()).filter(name -> verdict.blamesTheTarget(node)))
                    .ifPresent(causes::add);
        }
        return causes;
    }

    /** Takes each lasting fault away, and corrects the policy. */
    void remedy() {
        time.tell(() -> "ADMIN applies the remedies");
        stopped = true;
        lasting.forEach(fault -> fault.remedy.run());
        mended.addAll(lasting);
        lasting.clear();
        world.busyFor(0);
        edit(world.target.isBad() ? world.fleet.targets().get(0) : world.target, world.pace);
    }

    /** Retries or reboots the nodes that still ask for it after {@link #remedy}. From now on nothing is excused. */
    void retry() {
        time.tell(() -> "ADMIN retries");
        for (var node : world.nodes) {
            var reason = new Verdict(world).reason(node);
            if (reason == Reason.REBOOT_REQUIRED) {
                node.reboot(20 * SECOND);
            } else if (LINGERING.contains(reason) || new Verdict(world).asksForARetry(node)) {
                node.edit(NodeChange.NONE.annotate(WellKnownKeys.RETRY, "1"));
            }
        }
        mended.clear();
        world.busyFor(0);
    }

    void inject(Kind kind, SimNode node) {
        if (stopped || node.staysDown) {
            // The fault was due after a write that ended only with the remedies, or the host is off for good.
            return;
        }
        // Short, or past the timeouts.
        long span = time.oneIn(3) ? time.between(MINUTE, 7 * MINUTE) : time.between(SECOND / 2, 30 * SECOND);
        time.tell(() -> "FAULT " + kind + " on " + node.name + " for " + span / SECOND + " s");
        world.busyFor(span);
        node.struck |= kind.compareTo(Kind.CORDON) < 0;
        switch (kind) {
            case KILL_AGENT -> node.kubelet.kill(Kubelet.AGENT, span);
            case KILL_OPERATOR -> world.operator.kill(span);
            case REBOOT -> node.reboot(span);
            case SLOW_REQUEST -> slowRequest(node, span);
            case STALE_WATCH, DROPPED_EVENTS ->
                time.pick(time.oneIn(2) ? node.agent.watches() : world.operator.watches())
                        .stall(span, kind == Kind.DROPPED_EVENTS);
            case API_OUTAGE -> world.stopApi(span);
            case NODE_CUT_OFF -> node.cutOff(span);
            case AGENT_GONE -> agentGone(node);
            case BLOCKED_KERNEL_WRITE -> blockWrites(node, span);
            case FAILING_KERNEL_WRITES -> failWrites(node, span);
            case FAILING_PROBE -> failProbe(node, span);
            case HOT_PLUG -> hotPlug(node, span);
            case NODE_RECREATED -> recreate(node, span);
            case DRIVER_CRASH -> crashDriver(node);
            case SLOW_PODS -> node.kubelet.slowDown(span);
            case DISRUPTION_BUDGET -> guardPods(node, span);
            case HOST_PROCESS -> hold(node, span);
            case LABEL_EDIT -> editLabel(node);
            case FOREIGN_PAUSE -> pause(node, span);
            case CORDON -> node.toggleCordon();
            case TAINT_REMOVED -> node.untaint();
            case HOLD -> holdBack(node, span);
            case SUSPEND -> suspend(span);
            case POLICY_CHANGE -> edit(time.pick(world.fleet.targets()), world.pace);
            default -> mistakes.inject(kind, node, span);
        }
    }

    /** A policy that is being deleted changes only its pace. */
    void edit(Target target, RolloutSettings pace) {
        if (world.left && !world.cluster.policies.containsKey(World.POLICY)) {
            return;
        }
        world.apply(world.left ? world.target : target, pace);
        if (pace == RolloutSettings.MANUAL && !world.revision().equals(world.approved)) {
            long span = time.between(SECOND, 3 * MINUTE);
            world.busyFor(span);
            end(Kind.APPROVAL_WITHHELD, null, span, this::approve, Reason.AWAITING_APPROVAL);
        }
    }

    private void approve() {
        world.approved = world.revision();
        world.apply(world.target, world.pace);
    }

    /** Ends the fault after the span or, now and then, only as a remedy. */
    void end(Kind kind, SimNode node, long span, Runnable end, Reason... reasons) {
        if (!stopped && time.oneIn(4)) {
            last(kind, node, end, reasons);
        } else {
            time.after(span, end);
        }
    }

    private void last(Kind kind, SimNode node, Runnable remedy, Reason... reasons) {
        time.tell(() -> "      FAULT " + kind + " lasts");
        lasting.add(new Lasting(kind, node, Set.of(reasons), remedy));
    }

    /** The request takes this long to arrive. Meanwhile the agent fails its probe, without being restarted yet. */
    private void slowRequest(SimNode node, long span) {
        node.kubelet.failAgentProbe(span);
        time.pass(span);
    }

    private void agentGone(SimNode node) {
        long span = time.between(5 * MINUTE, 8 * MINUTE);
        world.busyFor(span);
        node.kubelet.keepAgentDown(1);
        end(Kind.AGENT_GONE, node, span, () -> node.kubelet.keepAgentDown(-1), Reason.AGENT_LOST);
    }

    private void blockWrites(SimNode node, long span) {
        node.writesHang = true;
        end(
                Kind.BLOCKED_KERNEL_WRITE,
                node,
                span,
                () -> {
                    if (node.child != null && time.oneIn(2)) {
                        node.reboot(20 * SECOND);
                    }
                    node.writesHang = false;
                    Optional.ofNullable(node.child).ifPresent(SimWriter.Child::release);
                },
                Reason.REBOOT_REQUIRED);
    }

    private void failWrites(SimNode node, long span) {
        node.writesFail = true;
        time.after(span, () -> node.writesFail = false);
    }

    private void failProbe(SimNode node, long span) {
        var gpu = time.pick(Fleet.GPUS);
        node.host.setProbeResult("vfio-pci", gpu, Errno.EIO);
        end(
                Kind.FAILING_PROBE,
                node,
                span,
                () -> node.host.setProbeResult("vfio-pci", gpu, Errno.OK),
                Reason.TRANSITION_FAILED);
    }

    /** The card stays out for longer than an idle agent takes to look. */
    private void hotPlug(SimNode node, long span) {
        // A host that gpunode has yet to see whole has other GPUs, and other indexes, than the targets are written for.
        if (node.unplugged
                || Safety.checkpoint(node)
                        .map(AgentCheckpoint::applied)
                        .filter(applied -> !applied.cards().isEmpty())
                        .isEmpty()) {
            return;
        }
        var gpu = time.pick(Fleet.GPUS);
        node.unplugged = true;
        node.host.detach(gpu);
        world.busyFor(span + 10 * SECOND);
        end(
                Kind.HOT_PLUG,
                node,
                span + 10 * SECOND,
                () -> plugIn(node, gpu),
                Reason.DEVICE_MISSING,
                Reason.REBOOT_REQUIRED,
                Reason.TRANSITION_FAILED);
    }

    private void plugIn(SimNode node, String gpu) {
        world.busyFor(MINUTE);
        if (node.host.attach(gpu)) {
            time.tell(() -> "      " + gpu + " is back on " + node.name);
            node.unplugged = false;

            node.upsetAt = time.now();
        } else {
            node.reboot(20 * SECOND);
            time.after(30 * SECOND, () -> plugIn(node, gpu));
        }
    }

    /** The garbage collector takes the GpuNode a little later, unless it has a new owner by then, and the pods if the Node stays away. */
    private void recreate(SimNode node, long span) {
        var old = node.object();
        if (old == null) {
            return;
        }
        node.recreated = true;
        world.cluster.deleteNode(node.name);
        time.after(
                time.between(0, 2 * SECOND),
                () -> Optional.ofNullable(world.cluster.gpuNodes.get(node.name))
                        .filter(gpuNode -> gpuNode.hasOwnerReferenceFor(old.uid()))
                        .ifPresent(world.cluster::delete));
        if (span > MINUTE) {
            time.after(
                    MINUTE,
                    () -> world.cluster
                            .podFacts(node.name)
                            .forEach(pod -> world.cluster.removePod(node.name, pod.name())));
        }
        time.after(span, node::register);
    }

    /** A driver that crashes again and again looks like a broken one, so an admin may have to retry the node. */
    private void crashDriver(SimNode node) {
        if (++node.driverCrashes == CRASHES_OF_A_BROKEN_DRIVER) {
            last(Kind.DRIVER_CRASH, node, () -> {}, Reason.TRANSITION_FAILED);
        }
        node.kubelet.kill("gpunode-driver", 10 * SECOND);
        node.kubelet.kill("gpunode-vgpu-manager", 10 * SECOND);
        if (node.host.hasExclusiveGpu() && time.oneIn(2)) {
            node.kubelet.kill("gpunode-mps-control-daemon", 10 * SECOND);
        }
    }

    private void guardPods(SimNode node, long span) {
        var names = List.copyOf(world.cluster.pods(node.name).keySet());
        world.cluster.guarded.addAll(names);
        time.after(span, () -> names.forEach(world.cluster.guarded::remove));
    }

    /** A process outside any pod opens a GPU. */
    private void hold(SimNode node, long span) {
        var gpus = node.host.gpus();
        if (gpus.isEmpty() || node.host.isRunning(STRANGER) || !node.up) {
            return;
        }
        try {
            node.host.start(
                    STRANGER,
                    new HostProcess(
                            "stranger", "/user.slice", List.of(time.pick(gpus).node()), List.of()));
            end(
                    Kind.HOST_PROCESS,
                    node,
                    span,
                    () -> node.host.end(STRANGER),
                    Reason.DEVICE_IN_USE,
                    Reason.REBOOT_REQUIRED,
                    Reason.TRANSITION_FAILED);
        } catch (OpenFailedException busy) {
            // A VM has it, or its unbind has begun.
        }
    }

    private void editLabel(SimNode node) {
        var key = time.pick(EDITED);
        var value = time.pick(
                key.endsWith("plugin") ? List.of("true", "false") : Arrays.asList("true", "false", "other", null));
        time.tell(() -> "      " + key + "=" + value);
        node.wish(key, value);
        // An admin who turns a consumer on in the middle of a transition has overruled gpunode until they turn it off.
        boolean overrules = node.object() != null
                && value != null
                && !value.equals("false")
                && Stream.concat(
                                node.object().journal().readable().stream(),
                                Safety.checkpoint(node).map(AgentCheckpoint::journal).stream())
                        .anyMatch(journal -> journal.labels().containsKey(key));
        if (overrules) {
            last(
                    Kind.LABEL_EDIT,
                    node,
                    () -> node.wish(key, "false"),
                    Reason.LABEL_REENABLED,
                    Reason.TRANSITION_FAILED);
        }
    }

    /** As NVIDIA's driver manager does: it puts back what it found, which may be gpunode's own pause. */
    private void pause(SimNode node, long span) {
        var key = Controllers.FOREIGN_LABEL;
        var found = node.object() == null ? null : node.object().labels().get(key);
        if (found == null || found.equals("false") || found.equals(FOREIGN_PAUSE)) {
            return;
        }
        var wish = node.wishes.get(key);
        node.wish(key, FOREIGN_PAUSE);
        end(
                Kind.FOREIGN_PAUSE,
                node,
                span,
                () -> {
                    if (node.object() != null
                            && FOREIGN_PAUSE.equals(node.object().labels().get(key))) {
                        node.wishes.put(key, wish);
                        node.edit(NodeChange.NONE.label(key, found));
                    }
                },
                Reason.FOREIGN_PAUSE);
    }

    private void holdBack(SimNode node, long span) {
        node.edit(NodeChange.NONE.annotate(WellKnownKeys.HOLD, "true"));
        end(
                Kind.HOLD,
                node,
                span,
                () -> node.edit(NodeChange.NONE.annotate(WellKnownKeys.HOLD, null)),
                Reason.SUSPENDED);
    }

    private void suspend(long span) {
        var pace = world.pace;
        if (pace != RolloutSettings.SUSPENDED) {
            edit(world.target, RolloutSettings.SUSPENDED);
            end(Kind.SUSPEND, null, span, () -> edit(world.target, pace), Reason.SUSPENDED);
        }
    }
}
