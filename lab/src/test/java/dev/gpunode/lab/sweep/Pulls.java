package dev.gpunode.lab.sweep;

import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.StartingPod;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Predicate;

/** Simulates admission, the image registry, the images on each node, and the pull pods. */
final class Pulls {
    /** By node and image. Call {@link #changed} after setting it. */
    BiPredicate<String, String> unreachable = (node, image) -> image.contains("missing");

    /** The operands whose DaemonSet the API server refuses. */
    Predicate<Operand> refuses = operand -> false;

    /** The pull pods, by name. */
    final Map<String, StartingPod> pods = new TreeMap<>();

    private final World world;
    private final Map<String, Set<String>> images = new HashMap<>();
    private int made;

    Pulls(World world) {
        this.world = world;
    }

    /** The kubelets try again within their longest back-off. */
    void changed() {
        long backOff = world.time.between(Timeline.SECOND, 5 * Timeline.MINUTE);
        world.busyFor(backOff);
        world.time.after(backOff, () -> world.nodes.forEach(node -> node.kubelet.wake()));
    }

    /** Whether the node has the image afterwards. */
    boolean pull(String node, String image) {
        var present = images.computeIfAbsent(node, name -> new HashSet<>());
        if (!unreachable.test(node, image)) {
            present.add(image);
        }
        return present.contains(image);
    }

    void admit(Operand operand) {
        if (refuses.test(operand)) {
            throw MemoryCluster.refusal(403, "an admission policy denied the request");
        }
    }

    void create(Pod pod) {
        var name = pod.getMetadata().getName();
        if (pods.containsKey(name)) {
            throw MemoryCluster.CONFLICT;
        }
        var node = pod.getSpec().getNodeName();
        put(
                name,
                new StartingPod(
                        name,
                        "pull-" + ++made,
                        node,
                        true,
                        world.time.instant().truncatedTo(ChronoUnit.SECONDS),
                        pod.getSpec().getContainers().stream()
                                .map(Container::getImage)
                                .distinct()
                                .toList(),
                        null));
        world.node(node).kubelet.wake();
    }

    void remove(StartingPod read) {
        var stored = pods.get(read.name());
        if (stored == null || !stored.uid().equals(read.uid())) {
            throw stored == null ? MemoryCluster.GONE : MemoryCluster.CONFLICT;
        }
        put(read.name(), null);
    }

    /** Runs a kubelet's sync of its pull pods. */
    void sync(String node) {
        for (var pod : List.copyOf(pods.values())) {
            if (pod.node().equals(node)) {
                var awaited = pod.awaited().stream()
                        .filter(image -> !pull(node, image))
                        .toList();
                var trouble = awaited.isEmpty()
                        ? null
                        : new StartingPod.Trouble(StartingPod.Kind.PULL, awaited.get(0), "not found");
                put(pod.name(), new StartingPod(pod.name(), pod.uid(), node, true, pod.createdAt(), awaited, trouble));
            }
        }
    }

    private void put(String name, StartingPod pod) {
        var before = pod == null ? pods.remove(name) : pods.put(name, pod);
        if (pod == null || !pod.equals(before)) {
            world.operator.pullPods.send(name, pod);
        }
    }
}
