package dev.gpunode.lab.sweep;

import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.PodView;
import java.util.List;
import java.util.Set;
import java.util.UUID;

/** A user's GPU pod that a plain drain would harm. */
final class ProtectedPod {
    /** It has no controller, so nothing would start it again. */
    static final String BARE = "notebook";
    /** It tolerates every taint, and its controller puts it back on the same node. */
    static final String TOLERANT = "pinned";

    private final World world;
    private final SimNode node;
    private final String role;
    private int made;
    private boolean left;

    ProtectedPod(World world, SimNode node, String role) {
        this.world = world;
        this.node = node;
        this.role = role;
    }

    /** Acts as the scheduler, and as the pod's controller if it has one. */
    void place() {
        var object = node.object();
        boolean bare = role.equals(BARE);
        boolean claims = !node.claims.free().isEmpty();
        if (left
                || object == null
                || !node.isConnected()
                || !pods().isEmpty()
                || (bare && (made > 0 || !object.taints().isEmpty()))
                || !(claims || hasFreeGpu())) {
            return;
        }
        made++;
        int number = 100 * node.lodgers.indexOf(this) + made;
        var eviction = new EvictionCost(bare ? Set.of(Protection.BARE_PODS) : Set.of(), null, !bare, null);
        var pod = Pods.gpuPod(
                role + "." + node.name + "." + number,
                new UUID(role.hashCode(), number).toString(),
                claims ? PodView.Use.CLAIMS : PodView.Use.GPU_POD,
                eviction);
        if (claims) {
            node.claims.bind(pod);
        } else {
            world.cluster.putPod(node.name, pod, false);
        }
    }

    private boolean hasFreeGpu() {
        return node.object().gpuResources().keySet().stream().anyMatch(Controllers::isForContainers)
                && node.kubelet.devices.free().stream()
                        .anyMatch(unit -> !unit.kind().isForVirtualMachines());
    }

    /** The pod's owner deletes it permanently. */
    void leave() {
        left = true;
        pods().forEach(pod -> world.cluster.deletePod(node.name, pod));
    }

    private List<PodView> pods() {
        return world.cluster.podFacts(node.name).stream()
                .filter(pod -> Controllers.roleOf(pod).equals(role))
                .toList();
    }
}
