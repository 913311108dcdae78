package dev.gpunode.lab.sweep;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** One machine with its kubelet and agent, and what its admin last asked for. */
final class SimNode {
    private static final long NETWORK_DRIVER_START = 20 * Timeline.SECOND;

    final String name;
    final MemoryHost host;
    final SimAgent agent;
    final Kubelet kubelet;
    /** The {@code gpu.deploy} labels as an admin or another tool last set them. */
    final Map<String, String> wishes = new TreeMap<>();

    final List<ProtectedPod> lodgers = new ArrayList<>();

    SimWriter.Child child;
    boolean writesHang;
    boolean writesFail;
    boolean up = true;
    boolean recreated;
    boolean unplugged;

    /** A fault has hit this node, so a rollback on it may fail for a while. */
    boolean struck;

    /** When a reboot or a hot-plug last changed the host without the agent. */
    long upsetAt = -1;

    private final World world;
    private long cutOffUntil;

    SimNode(World world, String name, Hardware hardware) {
        this.world = world;
        this.name = name;
        host = new MemoryHost(hardware, this::hostChanged);
        agent = new SimAgent(world, this);
        kubelet = new Kubelet(world, this);
        startNetworkDriver();
    }

    /** Null while there is no Node object. */
    NodeView object() {
        return world.cluster.nodes.get(name);
    }

    /** Registers as a kubelet does: with its own labels, and none that were added later. */
    void register() {
        wishes.clear();
        world.cluster.createNode(
                name,
                Map.of("pool", "gpus", "nvidia.com/gpu.present", "true"),
                host.bootId(),
                OperatingSystem.UBUNTU.runtime());
    }

    /** An edit by someone other than gpunode. */
    void edit(NodeChange change) {
        if (object() != null) {
            world.cluster.patch(object(), change);
        }
    }

    /** Null removes the label. */
    void wish(String key, String value) {
        if (object() != null) {
            wishes.compute(key, (same, old) -> value);
            edit(NodeChange.NONE.label(key, value));
        }
    }

    void toggleCordon() {
        if (object() != null) {
            var taint = new Taint("NoSchedule", "node.kubernetes.io/unschedulable", null, null);
            var taints = new ArrayList<>(object().taints());
            if (!taints.remove(taint)) {
                taints.add(taint);
            }
            edit(NodeChange.NONE.withTaints(taints));
        }
    }

    void untaint() {
        if (object() != null) {
            edit(NodeChange.NONE.withTaints(object().taints().stream()
                    .filter(taint -> !taint.getKey().equals(WellKnownKeys.TRANSITION_TAINT))
                    .toList()));
        }
    }

    boolean hasSwitchedOff(OperandKind kind) {
        return !wishes.getOrDefault(kind.deployLabel(), "true").equals("true");
    }

    boolean isConnected() {
        return up && world.time.now() >= Math.max(cutOffUntil, world.apiDownUntil());
    }

    void cutOff(long duration) {
        cutOffUntil = Math.max(cutOffUntil, world.time.now() + duration);
        agent.watches().forEach(watch -> watch.stall(duration, true));
        noticeAbsence();
        world.time.after(duration, this::reconnected);
    }

    void reconnected() {
        kubelet.wake();
        agent.wake(2000);
    }

    /** The init process has been asked to reboot. */
    void shutDown() {
        var boot = host.bootId();
        long delay = world.time.between(100, 8 * Timeline.SECOND);
        long downFor = world.time.between(20 * Timeline.SECOND, 3 * Timeline.MINUTE);
        world.busyFor(delay + downFor);
        world.time.after(delay, () -> {
            if (boot.equals(host.bootId())) {
                reboot(downFor);
            }
        });
    }

    void reboot(long downFor) {
        if (!up) {
            return;
        }
        up = false;
        child = null;
        writesHang = false;
        upsetAt = world.time.now();
        kubelet.powerOff();
        host.reboot();
        noticeAbsence();
        world.time.after(downFor, () -> {
            up = true;
            kubelet.wake();
        });
        if (host.hasConnectX()) {
            world.time.after(downFor + NETWORK_DRIVER_START, this::startNetworkDriver);
        }
    }

    /** Acts as the driver container of NVIDIA's Network Operator. */
    private void startNetworkDriver() {
        if (up && host.hasConnectX()) {
            host.write("run/mellanox/drivers/.driver-ready", "");
        }
    }

    /** Acts as the node lifecycle controller. */
    private void noticeAbsence() {
        world.time.after(40 * Timeline.SECOND, () -> {
            if (!isConnected() && object() != null && world.time.now() >= world.apiDownUntil()) {
                world.cluster.setNodeStatus(name, object().bootId(), false, object().gpuResources());
                world.cluster.podFacts(name).forEach(pod -> world.cluster.putPod(name, pod, false));
            }
        });
    }

    private void hostChanged() {
        agent.hostChanged();
        kubelet.wake();
    }
}
