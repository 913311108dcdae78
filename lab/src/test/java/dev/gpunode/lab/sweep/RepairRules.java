package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/** Judges each reset and each reboot: it has a cause, a grant and a drained node, and it happens once. */
final class RepairRules implements MemoryCluster.Listener {
    private static final String ONCE = "P6 one repair for one cause";
    private static final String GRANTED = "P2 a reboot needs a grant and a drained node";

    private final World world;
    private final Set<String> opened = new HashSet<>();
    private final Set<String> begun = new HashSet<>();
    private final Set<String> reset = new HashSet<>();

    /** The boot that each journal has asked to end. */
    private final Map<String, String> rebooted = new HashMap<>();

    /** The grants for which a whole node has been drained. */
    private final Set<String> drainedForReboot = new HashSet<>();

    RepairRules(World world) {
        this.world = world;
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        var grant = after == null ? null : after.getSpec().grant();
        if (grant == null || grant.scope().purpose() == null || world.writer() != Writer.OPERATOR) {
            return;
        }
        var purpose = grant.scope().purpose();
        var node = world.node(name);
        Supplier<String> what = () -> name + " is granted " + purpose + " under " + world.health;
        unless(!purpose.repairs() || world.health.repairs(), "P2 repairs need the policy's consent", what);
        unless(
                !purpose.reboots()
                        || (purpose == Purpose.REBOOT_ON_REQUEST ? !node.bootsToEnd.isEmpty() : world.health.reboots()),
                "P2 reboots need consent",
                what);
        if (grant.cleared() && purpose.reboots()) {
            drainedForReboot.add(grant.id());
        }
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        if (world.writer() != Writer.AGENT) {
            return;
        }
        var node = world.node(name);
        after.journal().readable().filter(RepairRules::isRepair).ifPresent(journal -> underWay(node, journal));
        if (!after.hasJournal()) {
            before.journal()
                    .readable()
                    .filter(journal -> isRepair(journal) && journal.acting())
                    .ifPresent(journal -> ended(gpusOf(node, journal), journal));
        }
    }

    /** A repair of several GPUs succeeds or fails as a whole. */
    private void ended(List<GpuRecord> gpus, Journal journal) {
        long openedAt =
                world.time.now() - (world.time.millis() - journal.openedAt().toEpochMilli());
        if (gpus.stream().anyMatch(gpu -> gpu.isBroken() || gpu.struckAt > openedAt)) {
            gpus.forEach(gpu -> gpu.failedRepairs.add(journal.purpose()));
        }
    }

    private void underWay(SimNode node, Journal journal) {
        boolean opens = opened.add(journal.id());
        boolean begins = journal.acting() && begun.add(journal.id());
        for (var gpu : gpusOf(node, journal)) {
            unless(!opens || gpu.fault != null, ONCE, () -> gpu + " gets " + journal.purpose() + ", and has no fault");
            gpu.repairs += begins ? 1 : 0;
            unless(
                    gpu.repairs <= HealthPolicy.MAX_REPAIRS,
                    "P6 no repair loops",
                    () -> gpu + " gets repair number " + gpu.repairs);
        }
    }

    /** The GPUs have just been reset for a repair. */
    void afterReset(SimNode node, Journal journal, List<PciAddress> devices) {
        unless(reset.add(journal.id()), ONCE, () -> node.name + " resets twice under " + TraceText.of(journal));
        node.resets++;
        for (var gpu : gpusOf(node, journal)) {
            unless(!gpu.wasResetForIt, ONCE, () -> gpu + " is reset again for the same fault");
            gpu.wasResetForIt = true;
        }
        for (var gpu : node.gpus.stream().filter(each -> each.isAmong(devices)).toList()) {
            gpu.mustClear = gpu.fault == FaultClass.RESET && !gpu.isBroken();
            unless(
                    node.lostItsTaint
                            || node.recreated
                            || node.kubelet.devices.given().values().stream().noneMatch(gpu::serves),
                    "P2 no pod loses its GPU",
                    () -> gpu + " is reset under a pod");
        }
    }

    /** The agent is about to ask the host for a reboot. */
    void beforeReboot(SimNode node, Journal journal) {
        unless(
                journal != null && journal.acting() && drainedForReboot.contains(journal.grant()),
                GRANTED,
                () -> node.name + " reboots under " + (journal == null ? "no journal" : TraceText.of(journal)));
        // A pod that has a due time here has stopped, and waits only for the DRA driver.
        var staying = world.cluster.podFacts(node.name).stream()
                .filter(pod ->
                        pod.kind() != PodView.Kind.PER_NODE && pod.eviction().dueAt() == null)
                .toList();
        unless(staying.isEmpty(), GRANTED, () -> node.name + " reboots under " + staying);
        var boot = node.host.bootId();
        var earlier = rebooted.putIfAbsent(journal.id(), boot);
        unless(
                earlier == null || earlier.equals(boot),
                ONCE,
                () -> node.name + " reboots twice under " + TraceText.of(journal));
        unless(
                earlier != null || hasCause(node, journal),
                ONCE,
                () -> node.name + " has no cause for a reboot under " + TraceText.of(journal));
    }

    /** The host goes down because the agent has asked for it. */
    void afterReboot(SimNode node, Journal journal) {
        node.reboots++;
        if (journal.purpose() == Purpose.REBOOT_TO_REPAIR) {
            gpusOf(node, journal).forEach(gpu -> gpu.wasRebootedForIt = true);
        }
    }

    /** A change needs a reboot only after a fault of the host, or for a MIG mode that no reset applies. */
    private static boolean hasCause(SimNode node, Journal journal) {
        if (journal.purpose() == Purpose.REBOOT_TO_REPAIR) {
            return gpusOf(node, journal).stream().anyMatch(gpu -> !gpu.wasRebootedForIt);
        }
        return node.bootsToEnd.contains(node.host.bootId())
                || (journal.purpose() != Purpose.REBOOT_ON_REQUEST && (node.struck || node.host.hasPendingMigMode()));
    }

    @Override
    public void pod(String name, PlacedPod before, PlacedPod after) {
        var gpuNode = world.cluster.gpuNodes.get(name);
        if (world.writer() != Writer.OPERATOR
                || after == null
                || gpuNode == null
                || gpuNode.getSpec().grant() == null) {
            return;
        }
        var node = world.node(name);
        var pod = after.facts();
        var scope = gpuNode.getSpec().grant().scope();
        // A transition that needs a reboot keeps its grant, which is widened only when the node has been drained.
        if (scope.reboots() || (node.object() != null && node.object().hasJournal())) {
            return;
        }
        Supplier<String> what = () -> pod + " is evicted from " + name + " for " + scope;
        unless(pod.use() != PodView.Use.NONE, "P6 no needless eviction", what);
        var device = node.kubelet.devices.given().get(pod.uid());
        boolean usesAnotherGpu =
                device != null && node.gpus.stream().anyMatch(gpu -> gpu.fault == null && gpu.serves(device));
        long firstFault = node.gpus.stream()
                .filter(gpu -> gpu.fault != null)
                .mapToLong(gpu -> gpu.struckAt)
                .min()
                .orElse(0);
        // The agent cannot spare a pod that it has not seen, and the MPS control daemon serves all GPUs.
        unless(
                scope.purpose() != Purpose.RESET
                        || !usesAnotherGpu
                        || node.struck
                        || node.kubelet
                                .devices
                                .manager
                                .termsOfPod(pod.uid())
                                .mpsPipe()
                                .isPresent()
                        || node.kubelet.devices.givenAt(pod.uid()) > firstFault - Timeline.SECOND,
                "P6 a reset drains only its GPU",
                what);
    }

    private static boolean isRepair(Journal journal) {
        return journal.purpose() != null && journal.purpose().repairs();
    }

    private static List<GpuRecord> gpusOf(SimNode node, Journal journal) {
        return node.gpus.stream()
                .filter(gpu -> gpu.isAmong(journal.maintenance().devices()))
                .toList();
    }
}
