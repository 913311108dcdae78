package dev.gpunode.lab.simulator.kubelet;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.ContainerHost;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Records which devices the device plugins advertise, and which pod has which device. Not thread-safe. */
public final class DeviceManager {
    /** A plugin must register here, whatever the kubelet's root is: DevicePluginPath in k8s.io/kubelet's deviceplugin API. */
    public static final String PLUGIN_DIRECTORY = "/var/lib/kubelet/device-plugins";

    /** The file in which the kubelet saves the allocations, relative to the host's root. */
    public static final String CHECKPOINT = "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint";

    /** The devices that one container has been given. */
    public record Allocation(String container, String resource, List<Allocatable> devices) {}

    /**
     * How a plugin answers the kubelet's request for devices of one resource.
     *
     * @param oneEach whether it refuses a container that asks for more than one
     * @param mpsPipe the host's directory through which the container reaches the MPS control daemon
     */
    public record Terms(boolean oneEach, Optional<String> mpsPipe) {
        public static final Terms NONE = new Terms(false, Optional.empty());
    }

    private record Advertisement(
            List<Allocatable> devices, List<Allocatable> unhealthy, Function<Allocatable, String> resourceName) {}

    private final ContainerHost host;
    private final Map<String, Advertisement> byPlugin = new TreeMap<>();
    private final Map<String, Allocation> byPodUid = new TreeMap<>();

    private final Map<String, Terms> termsByPodUid = new HashMap<>();
    private final DraManager dra = new DraManager();
    private Map<String, Terms> termsByResource = Map.of();

    public DeviceManager(ContainerHost host) {
        this.host = host;
    }

    /** The two share no state, so neither knows what the other has given to a pod. */
    public DraManager dra() {
        return dra;
    }

    /** Replaces the healthy devices of a plugin. A plugin that has exited advertises none. */
    public void advertise(String plugin, List<Allocatable> healthy, Function<Allocatable, String> resourceName) {
        advertise(plugin, healthy, List.of(), resourceName);
    }

    /** The unhealthy devices count toward the Node's capacity, and no pod gets them. */
    public void advertise(
            String plugin,
            List<Allocatable> healthy,
            List<Allocatable> unhealthy,
            Function<Allocatable, String> resourceName) {
        byPlugin.put(plugin, new Advertisement(healthy, unhealthy, resourceName));
    }

    /** Replaces the terms of the shared resources. A pod keeps those under which it got its devices. */
    public void setTerms(Map<String, Terms> byResource) {
        termsByResource = byResource;
    }

    public Terms termsOfResource(String resource) {
        return termsByResource.getOrDefault(resource, Terms.NONE);
    }

    public Terms termsOfPod(String podUid) {
        return termsByPodUid.getOrDefault(podUid, Terms.NONE);
    }

    /** The number of healthy devices for each resource that has any. */
    public Map<String, Long> resources() {
        var counts = new TreeMap<String, Long>();
        byPlugin.values()
                .forEach(plugin -> plugin.devices()
                        .forEach(device -> counts.merge(plugin.resourceName().apply(device), 1L, Long::sum)));
        return counts;
    }

    /** As {@link #resources}, with the devices that a plugin has reported as unhealthy. */
    public Map<String, Long> capacity() {
        var counts = new TreeMap<>(resources());
        byPlugin.values()
                .forEach(plugin -> plugin.unhealthy()
                        .forEach(device -> counts.merge(plugin.resourceName().apply(device), 1L, Long::sum)));
        return counts;
    }

    public boolean isAdvertised(Allocatable device) {
        return advertised().anyMatch(device::is);
    }

    /** The advertised devices that no pod has. */
    public List<Allocatable> free() {
        return advertised().filter(this::isFree).toList();
    }

    /** The device as it is now. A reboot may have changed its device node, or left it without a driver. */
    public Optional<Allocatable> find(Allocatable device) {
        return host.allocatables().stream().filter(device::isServedBy).findFirst();
    }

    /**
     * Gives a pod devices, and returns the same ones until the pod is released. Returns empty while a plugin has too few
     * free devices. A resource that no plugin advertises is served from the host, as far as the host has devices.
     */
    public Optional<List<Allocatable>> allocate(String podUid, String container, String resource, long count) {
        var known = byPodUid.get(podUid);
        if (known != null) {
            return Optional.of(known.devices());
        }
        var fromPlugins = byPlugin.values().stream()
                .flatMap(plugin -> plugin.devices().stream()
                        .filter(device -> plugin.resourceName().apply(device).equals(resource)))
                .toList();
        var candidates = fromPlugins.isEmpty() ? onHost(resource) : fromPlugins;
        // By default, the plugin prefers a replica of the GPU that has the fewest pods.
        var chosen = candidates.stream()
                .filter(this::isFree)
                .sorted(Comparator.comparingLong(this::sharers))
                .limit(count)
                .toList();
        if (chosen.size() < count && !fromPlugins.isEmpty()) {
            return Optional.empty();
        }
        if (!chosen.isEmpty()) {
            assign(podUid, new Allocation(container, resource, chosen));
        }
        return Optional.of(chosen);
    }

    /** Gives a pod the devices that the caller has chosen. */
    public void assign(String podUid, Allocation allocation) {
        byPodUid.put(podUid, allocation);
        termsByPodUid.put(podUid, termsOfResource(allocation.resource()));
        writeCheckpoint();
    }

    public void release(String podUid) {
        termsByPodUid.remove(podUid);
        if (byPodUid.remove(podUid) != null) {
            writeCheckpoint();
        }
    }

    private Stream<Allocatable> advertised() {
        return byPlugin.values().stream().flatMap(plugin -> plugin.devices().stream());
    }

    private boolean isFree(Allocatable device) {
        return byPodUid.values().stream()
                .flatMap(allocation -> allocation.devices().stream())
                .noneMatch(device::is);
    }

    private long sharers(Allocatable device) {
        var given = byPodUid.values().stream().flatMap(allocation -> allocation.devices().stream());
        return given.filter(other -> other.physicalId().equals(device.physicalId()))
                .count();
    }

    /** A name that NVIDIA's plugins would not use is KubeVirt's, and means any device that a virtual machine can use. */
    private List<Allocatable> onHost(String resource) {
        var all = host.allocatables();
        var named = all.stream()
                .filter(device -> device.resource().equals(resource))
                .toList();
        return named.isEmpty() && !resource.startsWith(Allocatable.GPU)
                ? all.stream()
                        .filter(device -> device.kind().isForVirtualMachines())
                        .toList()
                : named;
    }

    /** None of the values contains a character that JSON would escape. */
    private void writeCheckpoint() {
        var entries = byPodUid.entrySet().stream().map(entry -> """
                {"PodUID":"%s","ContainerName":"%s","ResourceName":"%s","DeviceIDs":{"-1":["%s"]}}""".formatted(
                        entry.getKey(),
                        entry.getValue().container(),
                        entry.getValue().resource(),
                        entry.getValue().devices().stream().map(Allocatable::id).collect(Collectors.joining("\",\""))));
        host.write(CHECKPOINT, entries.collect(Collectors.joining(",", "{\"Data\":{\"PodDeviceEntries\":[", "]}}")));
    }
}
