package dev.gpunode.lab.simulator.kubelet;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Privileged;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The kubelet's books of what device plugins offer, and of which pod has which GPU. Not thread-safe. */
public final class DeviceManager {
    public static final String GPU = Allocatable.GPU;

    /** Where a plugin must register, whatever the kubelet's root is: DevicePluginPath in k8s.io/kubelet's deviceplugin API. */
    public static final String PLUGIN_DIRECTORY = "/var/lib/kubelet/device-plugins";

    private static final KubernetesSerialization JSON = new KubernetesSerialization();

    private record Allocation(String container, String resource, List<Allocatable> gpus) {}

    private final Privileged host;
    private final Map<String, List<Allocatable>> offered = new HashMap<>();
    private final Map<String, Allocation> allocations = new TreeMap<>();

    DeviceManager(Privileged host) {
        this.host = host;
    }

    /** A plugin that has gone offers none, and its resource stays on the Node at zero. */
    public void offer(String resource, List<Allocatable> healthy) {
        offered.put(resource, healthy);
    }

    Map<String, Long> resources() {
        return offered.entrySet().stream().collect(Collectors.toMap(Map.Entry::getKey, offer ->
                (long) offer.getValue().size()));
    }

    /**
     * The pod's GPUs, the same ones until it is released; empty while a plugin's are all taken. A resource that no plugin
     * offers is served from the host, as far as that goes.
     */
    Optional<List<Allocatable>> allocate(Pod pod) {
        var uid = pod.getMetadata().getUid();
        var known = allocations.get(uid);
        if (known != null) {
            return Optional.of(known.gpus());
        }
        var wanted = requested(pod).entrySet().stream().findFirst();
        if (wanted.isEmpty()) {
            return Optional.of(List.of());
        }
        var resource = wanted.get().getKey();
        var fromPlugin = offered.getOrDefault(resource, List.of());
        var free = (fromPlugin.isEmpty() ? onHost(resource) : fromPlugin)
                .stream().filter(this::isFree).limit(wanted.get().getValue()).toList();
        if (free.size() < wanted.get().getValue() && !fromPlugin.isEmpty()) {
            return Optional.empty();
        }
        if (!free.isEmpty()) {
            allocations.put(
                    uid, new Allocation(pod.getSpec().getContainers().get(0).getName(), resource, free));
            writeCheckpoint();
        }
        return Optional.of(free);
    }

    void release(String podUid) {
        if (allocations.remove(podUid) != null) {
            writeCheckpoint();
        }
    }

    /** An extended resource always has a limit, and its request equals that. */
    static Map<String, Long> requested(Pod pod) {
        var sums = new TreeMap<String, Long>();
        limits(pod.getSpec().getContainers()).forEach(limit -> sums.merge(limit.getKey(), limit.getValue(), Long::sum));
        limits(pod.getSpec().getInitContainers())
                .forEach(limit -> sums.merge(limit.getKey(), limit.getValue(), Math::max));
        return sums;
    }

    private static List<Map.Entry<String, Long>> limits(List<io.fabric8.kubernetes.api.model.Container> containers) {
        return containers.stream()
                .map(container -> container.getResources())
                .filter(Objects::nonNull)
                .flatMap(resources -> resources.getLimits().entrySet().stream())
                .map(limit -> Map.entry(
                        limit.getKey(), limit.getValue().getNumericalAmount().longValue()))
                .filter(limit -> limit.getKey().startsWith("nvidia.com/") && limit.getValue() > 0)
                .toList();
    }

    /** A name that is not NVIDIA's is KubeVirt's, for any device that a virtual machine can take. */
    private List<Allocatable> onHost(String resource) {
        var all = host.allocatables();
        var named = all.stream()
                .filter(device -> device.resource().equals(resource))
                .toList();
        return named.isEmpty() && !resource.equals(GPU)
                ? all.stream()
                        .filter(device -> device.kind().isForVirtualMachines())
                        .toList()
                : named;
    }

    private boolean isFree(Allocatable device) {
        return allocations.values().stream()
                .flatMap(given -> given.gpus().stream())
                .noneMatch(taken -> taken.id().equals(device.id()));
    }

    private void writeCheckpoint() {
        var entries = allocations.entrySet().stream()
                .map(entry -> Map.of(
                        "PodUID", entry.getKey(),
                        "ContainerName", entry.getValue().container(),
                        "ResourceName", entry.getValue().resource(),
                        "DeviceIDs",
                                Map.of(
                                        "-1",
                                        entry.getValue().gpus().stream()
                                                .map(Allocatable::id)
                                                .toList())))
                .toList();
        host.write(
                PLUGIN_DIRECTORY + "/kubelet_internal_checkpoint",
                JSON.asJson(Map.of("Data", Map.of("PodDeviceEntries", entries))));
    }
}
