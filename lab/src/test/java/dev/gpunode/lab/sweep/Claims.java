package dev.gpunode.lab.sweep;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.lab.simulator.kubelet.DraDevice;
import dev.gpunode.lab.simulator.kubelet.DraManager;
import dev.gpunode.runtime.ApiClients;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The ResourceSlice of one node as the API server has it, and the ResourceClaims that the scheduler has allocated from it. */
final class Claims {
    private static final Map<List<Object>, DraPool> POOLS = new ConcurrentHashMap<>();

    private final World world;
    private final SimNode node;

    /** The name of each pod's device, by the UID of the pod. */
    private final Map<String, String> allocated = new HashMap<>();

    /** The UIDs of the pods whose claim has been prepared at some time. */
    private final Set<String> started = new HashSet<>();

    private Optional<List<DraDevice>> slice = Optional.empty();

    Claims(World world, SimNode node) {
        this.world = world;
        this.node = node;
    }

    /** Sends what the DRA driver and the kubelet have done to the slice. */
    void publish() {
        var current = node.kubelet.devices.manager.dra().published();
        if (!current.equals(slice)) {
            slice = current;
            node.agent.slices.send(node.name, POOLS.computeIfAbsent(List.of(node.name, current), same -> parse()));
        }
    }

    private DraPool parse() {
        var objects = slice.stream().map(devices -> Map.of("spec", DraDevice.sliceSpec(node.name, devices)));
        return DraPool.of(
                node.name,
                objects.map(object -> ApiClients.serialization().convertValue(object, JsonNode.class))
                        .toList());
    }

    List<DraDevice> published() {
        return slice.orElse(List.of());
    }

    Set<String> tainted() {
        return node.object() == null
                ? Set.of()
                : world.cluster.dra.tainted.getOrDefault(node.object().uid(), Set.of());
    }

    /** The devices that the scheduler could give to a user's claim. */
    List<DraDevice> free() {
        return unclaimed().stream()
                .filter(device -> !tainted().contains(device.name()))
                .toList();
    }

    /** The devices that it could give to the claim check, which tolerates device taints. */
    List<DraDevice> unclaimed() {
        if (published().isEmpty()) {
            return List.of();
        }
        var taken = world.cluster.podFacts(node.name).stream()
                .map(pod -> allocated.get(pod.uid()))
                .toList();
        return published().stream()
                .filter(device -> !taken.contains(device.name()))
                .toList();
    }

    /** Binds a pod that has a claim to the node. There must be a free device. */
    void bind(PodView pod) {

        // The claim check is part of a recorded start, which must draw no random number.
        var device =
                pod.operand() == null ? world.time.pick(free()) : unclaimed().get(0);
        world.time.tell(() -> "pod " + pod.name() + " claims " + device.name());
        allocated.put(pod.uid(), device.name());
        world.cluster.putPod(node.name, pod, false);
    }

    /** Returns whether the pod can start. */
    boolean prepare(PodView pod) {
        var device = allocated.get(pod.uid());
        if (device == null) {
            return true;
        }
        var claims = List.of(new DraManager.Claim(pod.uid(), List.of(device)));
        boolean prepared =
                node.kubelet.devices.manager.dra().prepare(pod.uid(), claims).isEmpty();
        if (prepared) {
            started.add(pod.uid());
        }
        return prepared;
    }

    /** The pods as someone sees them who reads their claims. */
    List<PodView> read(List<PodView> pods) {
        return allocated.isEmpty()
                ? pods
                : pods.stream()
                        .map(pod -> pod.use() == PodView.Use.CLAIMS
                                ? Pods.withClaimed(pod, allocated.get(pod.uid()), !started.contains(pod.uid()))
                                : pod)
                        .toList();
    }
}
