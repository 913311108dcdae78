package dev.gpunode.core.cluster;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.PciFunction;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** What NVIDIA's DRA driver has published for one node. Only the agent reads it, and only on a node that uses DRA or is asked to. */
public sealed interface DraPool {
    String DRIVER = "gpu.nvidia.com";

    record Unread() implements DraPool {}

    /** The cluster does not serve resource.k8s.io/v1. */
    record NoApi() implements DraPool {}

    record Unreadable(String problem) implements DraPool {}

    /**
     * The newest generation of the pool.
     *
     * @param complete false if there is no ResourceSlice, or if some of that generation are missing. The scheduler then uses none
     */
    record Published(boolean complete, List<Device> devices) implements DraPool {}

    /**
     * A GPU or a MIG instance. Its name says nothing reliable about it, so it is matched by its attributes.
     *
     * @param gpuUuid the UUID of the GPU, which for a MIG instance is its parent
     */
    record Device(
            String name,
            boolean mig,
            String uuid,
            String gpuUuid,
            @Nullable PciAddress address,
            String driverVersion) {

        public boolean isOn(PciFunction gpu) {
            return address != null ? address.equals(gpu.address()) : gpuUuid.equals(gpu.uuid());
        }
    }

    default List<Device> devices() {
        return List.of();
    }

    /** Reads the node's ResourceSlices. Those of other drivers are ignored. */
    static DraPool of(String node, Collection<JsonNode> slices) {
        var own = slices.stream()
                .map(slice -> slice.path("spec"))
                .filter(spec -> spec.path("driver").asText().equals(DRIVER)
                        && spec.at("/pool/name").asText().equals(node))
                .toList();
        long generation = own.stream()
                .mapToLong(spec -> spec.at("/pool/generation").asLong())
                .max()
                .orElse(0);
        var newest = own.stream()
                .filter(spec -> spec.at("/pool/generation").asLong() == generation)
                .toList();
        boolean complete = !newest.isEmpty()
                && newest.stream()
                        .allMatch(spec -> spec.at("/pool/resourceSliceCount").asLong() == newest.size());
        var devices = newest.stream()
                .flatMap(spec -> spec.path("devices").valueStream())
                .map(DraPool::deviceOf);
        return new Published(
                complete, devices.sorted(Comparator.comparing(Device::name)).toList());
    }

    private static Device deviceOf(JsonNode device) {
        var attributes = device.path("attributes");
        // An attribute without a domain is in the domain of its driver, and may also be written with it.
        BiFunction<String, String, String> text = (name, type) -> attributes
                .path(attributes.has(name) ? name : DRIVER + "/" + name)
                .path(type)
                .asText();
        boolean mig = text.apply("type", "string").equals("mig");
        var address = text.apply("resource.kubernetes.io/pciBusID", "string");
        return new Device(
                device.path("name").asText(),
                mig,
                text.apply("uuid", "string"),
                text.apply(mig ? "parentUUID" : "uuid", "string"),
                PciAddress.isValid(address) ? PciAddress.parse(address) : null,
                text.apply("driverVersion", "version"));
    }
}
