package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.SECOND;

import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.lab.sweep.Faults.Kind;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** The faults that are ordinary acts of admins and users. None of them may cost a workload or a GPU. */
final class Mistakes {
    private static final String SECOND_POLICY = "spare";
    private static final Taint MAINTENANCE = new Taint("NoSchedule", "example.com/maintenance", null, "true");
    private static final int MAX_NODES = 3;

    private final World world;
    private final MemoryCluster cluster;
    private final Faults faults;
    private final Set<String> offline = new HashSet<>();
    private long uninstalledUntil;

    Mistakes(World world, Faults faults) {
        this.world = world;
        this.faults = faults;
        cluster = world.cluster;
        world.pulls.unreachable = world.pulls.unreachable.or((node, image) -> offline.contains(node));
    }

    void inject(Kind kind, SimNode node, long span) {
        // These edit policies, and so leave one that is on its way out alone.
        boolean governs = !world.left && !world.policyAway && world.time.now() > uninstalledUntil;
        switch (kind) {
            case ADMIN_TAINT -> taint(node);
            case BARE_POD -> lodge(kind, ProtectedPod.BARE, node, span);
            case TOLERANT_POD -> lodge(kind, ProtectedPod.TOLERANT, node, span);
            case REGISTRY_UNREACHABLE -> when(!offline.contains(node.name), () -> cutOffFromTheRegistry(node, span));
            case DAEMON_SETS_REFUSED -> when(!world.refusesDaemonSets, () -> refuseDaemonSets(span));
            case NEW_NODE -> when(!world.left && world.nodes.size() < MAX_NODES, world::addNode);
            case PRIORITY_EDIT -> when(governs, this::raisePriority);
            case POLICY_TIE -> when(governs, () -> tie(span));
            case POLICY_RECREATED -> when(governs, () -> recreatePolicy(span));
            case UNINSTALL -> when(governs, () -> uninstall(span + 20 * SECOND));
            default -> throw new IllegalArgumentException(kind + " is not a fault of a node");
        }
    }

    private static void when(boolean possible, Runnable fault) {
        if (possible) {
            fault.run();
        }
    }

    /** It stays for good, and excuses nothing. */
    private void taint(SimNode node) {
        if (node.object() != null && !node.object().taints().contains(MAINTENANCE)) {
            node.edit(NodeChange.NONE.withTaints(Stream.concat(node.object().taints().stream(), Stream.of(MAINTENANCE))
                    .toList()));
        }
    }

    private void lodge(Kind kind, String role, SimNode node, long span) {
        var lodger = new ProtectedPod(world, node, role);
        node.lodgers.add(lodger);
        lodger.place();
        faults.end(kind, node, span, lodger::leave, Reason.DRAIN_BLOCKED);
    }

    /** A first set-up is not prepared, as it has nothing to lose, so it may run out of time instead. */
    private void cutOffFromTheRegistry(SimNode node, long span) {
        offline.add(node.name);
        faults.end(
                Kind.REGISTRY_UNREACHABLE,
                node,
                span,
                () -> {
                    offline.remove(node.name);
                    world.pulls.changed();
                },
                Reason.IMAGE_PULL_FAILED,
                Reason.OPERAND_NOT_READY,
                Reason.TRANSITION_FAILED,
                Reason.VALIDATION_FAILED);
    }

    /** This strikes every node that needs a DaemonSet which is not there yet. */
    private void refuseDaemonSets(long span) {
        world.refusesDaemonSets = true;
        world.pulls.refuses = operand -> world.refusesDaemonSets;
        // No event announces an admission rule. The operator meets it in its next pass, which any event brings.
        world.time.after(30 * SECOND, world.operator::resync);
        Runnable allow = () -> world.refusesDaemonSets = false;
        faults.end(Kind.DAEMON_SETS_REFUSED, null, span, allow, Reason.OPERAND_REJECTED);
    }

    /** A new revision that asks the same of the hosts. */
    private void raisePriority() {
        world.priority++;
        faults.edit(world.target, world.pace);
    }

    private void tie(long span) {
        if (addSecondPolicy(world.priority)) {
            faults.end(Kind.POLICY_TIE, null, span, () -> cluster.deletePolicy(SECOND_POLICY), Reason.POLICY_CONFLICT);
        }
    }

    /** As a GitOps tool replaces a policy, over a lower one that selects the same nodes. */
    private void recreatePolicy(long span) {
        if (!addSecondPolicy(-1)) {
            return;
        }
        world.policyAway = true;
        cluster.deletePolicy(World.POLICY);
        world.time.after(span, () -> {
            var old = cluster.policies.get(World.POLICY);
            if (old != null) {
                cluster.writeFinalizers(old, List.of());
            }
            world.policyAway = false;
            faults.edit(world.target, world.pace);
        });
    }

    private boolean addSecondPolicy(int priority) {
        if (cluster.policies.containsKey(SECOND_POLICY)) {
            return false;
        }
        var target = world.time.pick(world.fleet.targets().stream()
                .filter(each -> !each.isBad() && each != world.target && each.features.repository() == null)
                .toList());
        world.time.tell(() -> "ADMIN adds a policy for " + target + " with priority " + priority);
        cluster.apply(
                SECOND_POLICY, target.spec(RolloutSettings.ONE_BY_ONE, HealthPolicy.UNSET, false, priority, null));
        return true;
    }

    private void uninstall(long span) {
        uninstalledUntil = world.time.now() + span;
        world.busyFor(span);
        new Uninstalling(world, uninstalledUntil).begin();
    }
}
