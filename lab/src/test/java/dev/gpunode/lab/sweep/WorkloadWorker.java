package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.PodView;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.kubelet.Program;
import dev.gpunode.lab.simulator.operands.DeviceHolder;
import dev.gpunode.lab.simulator.operands.MpsClient;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A user's GPU pod or virtual machine. */
final class WorkloadWorker extends PodWorker {
    private static final int JOB_PID = 4000;
    private static final Map<String, Integer> LODGER_PIDS =
            Map.of(ProtectedPod.BARE, 4100, ProtectedPod.TOLERANT, 4200);

    private final Timeline time;
    private final Devices devices;
    private final String role;
    private Allocatable given;
    private MpsClient client;
    private long endsAt = Timeline.NEVER;

    WorkloadWorker(World world, SimNode node, PodView view, String role) {
        super(world, node, view);
        time = world.time;
        devices = node.kubelet.devices;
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
        if (view.use() == PodView.Use.CLAIMS) {
            return startWithClaim();
        }
        given = devices.given().get(view.uid());
        if (given == null && !admit()) {
            return Optional.empty();
        }
        client = null;
        return devices.find(given)
                .filter(device -> devices.manager.isAdvertised(given))
                .map(device -> !device.kind().isForVirtualMachines() && time.oneIn(3) ? Program.IDLE : open(device));
    }

    /** A pod whose card has been unplugged does not count, because it has lost its GPU already. */
    boolean isMpsClient() {
        return lifecycle.isRunning()
                && client != null
                && client.isConnected()
                && !(node.unplugged && devices.find(given).isEmpty());
    }

    /** A claim that gives no usable device leaves the container without a GPU. */
    private Optional<Program> startWithClaim() {
        if (endsAt == Timeline.NEVER) {
            chooseLifetime();
        }
        if (!node.claims.prepare(view)) {
            return Optional.empty();
        }
        var prepared = devices.manager.dra().devicesOf(view.uid());
        if (prepared.isEmpty()) {
            return Optional.of(Program.IDLE);
        }

        given = prepared.get(0);
        devices.giveByClaim(view.uid(), given);
        return devices.find(given).map(device -> time.oneIn(3) ? Program.IDLE : open(device));
    }

    private Program open(Allocatable device) {
        client = devices.manager
                .termsOfPod(view.uid())
                .mpsPipe()
                .map(pipe -> new MpsClient(node.host, pipe))
                .orElse(null);
        // These pods run at the same time. A name ends with the pod's number.
        int offset = given.isReplica() || world.crowded || world.fleet.hasDra()
                ? Integer.parseInt(view.name().substring(view.name().lastIndexOf('.') + 1)) % 100
                : 0;
        var process = new DeviceHolder(
                node.host, LODGER_PIDS.getOrDefault(role, JOB_PID) + offset, view.uid(), "job", device.nodes());
        return client == null ? process : new MpsJob(client, process);
    }

    /** Gives the pod a random free device. A pod that cannot get one fails. */
    private boolean admit() {
        var free = devices.free().stream()
                .filter(device -> device.kind().isForVirtualMachines() == (view.use() == PodView.Use.VIRTUAL_MACHINE))
                .toList();
        if (free.isEmpty() || !node.isConnected()) {
            endsAt = time.now();
            node.kubelet.wake();
            return false;
        }
        // Fewer combinations of replicas let more readings of hosts be reused.
        given = time.pick(free.get(0).isReplica() ? List.of(free.get(0), free.get(free.size() - 1)) : free);
        devices.give(view.uid(), given);
        world.sharing.admitted(node);
        time.tell(() -> "pod " + view.name() + " gets " + given.id());
        chooseLifetime();
        return true;
    }

    private void chooseLifetime() {
        if ((world.pace == RolloutSettings.PATIENT || world.workloadsEnd) && !role.equals(ProtectedPod.TOLERANT)) {
            long lifetime = time.between(20 * Timeline.SECOND, 5 * Timeline.MINUTE);
            endsAt = time.now() + lifetime;
            node.kubelet.syncAfter(lifetime);
        }
    }
}
