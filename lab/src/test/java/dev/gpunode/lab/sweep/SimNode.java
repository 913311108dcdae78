package dev.gpunode.lab.sweep;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import dev.gpunode.lab.simulator.kubelet.DraDevice;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** One machine with its kubelet and agent, and what its admin last asked for. */
final class SimNode {
    private static final long NETWORK_DRIVER_START = 20 * Timeline.SECOND;

    static final String CORDON = "node.kubernetes.io/unschedulable";

    final String name;
    final MemoryHost host;
    final SimAgent agent;
    final Kubelet kubelet;
    final Claims claims;
    /** The {@code gpu.deploy} labels as an admin or another tool last set them. */
    final Map<String, String> wishes = new TreeMap<>();

    /** The bare and tolerant pods that users have put on this node. */
    final List<ProtectedPod> lodgers = new ArrayList<>();

    final List<GpuRecord> gpus =
            Fleet.GPUS.stream().map(address -> new GpuRecord(this, address)).toList();

    /** The boots that an admin has asked gpunode to end. */
    final Set<String> bootsToEnd = new HashSet<>();

    /** How often gpunode has reset GPUs for a repair, and has rebooted the host. */
    int resets;

    int reboots;
    int driverCrashes;

    /** The host will not come back from gpunode's next reboot, or has not. */
    boolean willStayDown;

    boolean staysDown;

    /** An admin has removed gpunode's taint at some time. */
    boolean lostItsTaint;

    SimWriter.Child child;
    boolean writesHang;
    boolean writesFail;
    boolean up = true;
    boolean recreated;
    boolean unplugged;

    /** A fault has hit this node, so a rollback on it may fail for a while. Several rules do not apply to such a node. */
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
        claims = new Claims(world, this);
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
            var taint = new Taint("NoSchedule", CORDON, null, null);
            var taints = new ArrayList<>(object().taints());
            if (!taints.remove(taint)) {
                taints.add(taint);
            }
            edit(NodeChange.NONE.withTaints(taints));
        }
    }

    /** Whether a taint of gpunode keeps new pods from the GPU, because it has a fault. */
    boolean isQuarantined(String gpu) {
        var own = claims.published().stream()
                .filter(device -> device.gpu().address().equals(gpu))
                .map(DraDevice::name)
                .toList();
        return object().isQuarantined()
                || (!claims.tainted().isEmpty() && claims.tainted().containsAll(own));
    }

    boolean isCordoned() {
        return object() != null && object().hasTaint(CORDON);
    }

    boolean hasLostGpu() {
        return gpus.stream().anyMatch(gpu -> gpu.isLost);
    }

    /** As kubectl gpunode reboot does. */
    void requestReboot() {
        bootsToEnd.add(object().bootId());
        edit(NodeChange.NONE.annotate(WellKnownKeys.REBOOT, object().bootId() + "/" + world.time.instant()));
        world.busyFor(0);
    }

    /** As kubectl gpunode health --clear does. */
    void clearFaults() {
        world.time.tell(() -> "ADMIN clears the faults of " + name);
        gpus.forEach(GpuRecord::cleared);
        edit(NodeChange.NONE.annotate(
                WellKnownKeys.CLEAR_FAULTS, world.time.instant().toString()));
        world.busyFor(0);
    }

    void untaint() {
        if (object() != null) {
            lostItsTaint |= object().taintedBy().isPresent();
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

    /** The agent has asked the init process for a reboot under this journal. */
    void shutDown(Journal journal) {
        var boot = host.bootId();
        long delay = world.time.between(100, 8 * Timeline.SECOND);
        long downFor = world.time.between(20 * Timeline.SECOND, 6 * Timeline.MINUTE);
        world.busyFor(delay + downFor);
        world.time.after(delay, () -> {
            if (!boot.equals(host.bootId())) {
                return;
            }
            world.repairs.afterReboot(this, journal);
            staysDown = willStayDown && !recreated;
            world.time.tell(() -> "host " + name + (staysDown ? " goes down for good" : " reboots"));
            if (staysDown) {
                powerOff();
            } else {
                reboot(downFor);
            }
        });
    }

    void reboot(long downFor) {
        if (!up) {
            return;
        }
        powerOff();
        world.time.after(downFor, this::powerOn);
    }

    private void powerOff() {
        up = false;
        child = null;
        writesHang = false;
        upsetAt = world.time.now();
        kubelet.powerOff();
        host.reboot();
        gpus.forEach(GpuRecord::rebooted);
        noticeAbsence();
    }

    void powerOn() {
        up = true;
        staysDown = false;
        kubelet.wake();
        if (host.hasConnectX()) {
            world.time.after(NETWORK_DRIVER_START, this::startNetworkDriver);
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
            if (staysDown && world.time.now() < world.apiDownUntil()) {
                noticeAbsence();
            } else if (!isConnected() && object() != null && world.time.now() >= world.apiDownUntil()) {
                world.cluster.setNodeStatus(
                        name, object().bootId(), false, object().gpuResources(), object().gpuCapacity());
                world.cluster.podFacts(name).forEach(pod -> world.cluster.putPod(name, pod, false));
            }
        });
    }

    private void hostChanged() {
        world.faultRules.hostChanged(this);
        agent.hostChanged();
        kubelet.wake();
    }
}
