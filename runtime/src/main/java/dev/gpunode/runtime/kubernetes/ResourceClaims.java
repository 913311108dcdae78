package dev.gpunode.runtime.kubernetes;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodStatus;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.net.HttpURLConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds out whether a pod's ResourceClaims are for GPUs, and for which. An instance caches the API version, so create one for each list of pods. */
public final class ResourceClaims {
    private static final Logger LOG = LoggerFactory.getLogger(ResourceClaims.class);

    /** NVIDIA's DRA driver used the second name on Kubernetes 1.30. */
    private static final Set<String> GPU_DRIVERS = Set.of("gpu.nvidia.com", "gpu.resource.nvidia.com");

    private final KubernetesClient client;
    private @Nullable String groupVersion;

    public ResourceClaims(KubernetesClient client) {
        this.client = client;
    }

    public DeviceRequests.Claimed useOf(Pod pod) {
        var status = Objects.requireNonNullElseGet(pod.getStatus(), PodStatus::new);
        var references = pod.getSpec().getResourceClaims();
        var names = new ArrayList<@Nullable String>();
        references.forEach(claim -> names.add(claim.getResourceClaimName()));
        // Kubernetes 1.30 has the name one level deeper.
        references.forEach(
                claim -> names.add(tree(claim).at("/source/resourceClaimName").textValue()));
        status.getResourceClaimStatuses().forEach(claim -> names.add(claim.getResourceClaimName()));
        var extended = status.getExtendedResourceClaimStatus();
        names.add(extended == null ? null : extended.getResourceClaimName());
        var claims = names.stream()
                .filter(Objects::nonNull)
                .distinct()
                .map(name -> statusOf(pod.getMetadata().getNamespace(), name))
                .toList();
        // A claim that cannot be read may be for a GPU.
        var forGpus = claims.stream()
                .filter(claim -> claim.isMissingNode() || driversOf(claim).anyMatch(GPU_DRIVERS::contains))
                .toList();
        var devices = forGpus.stream()
                .map(claim -> devicesOf(claim, pod.getSpec().getNodeName()))
                .toList();
        var known = devices.contains(List.of())
                ? Set.<String>of()
                : devices.stream().flatMap(List::stream).collect(Collectors.toUnmodifiableSet());
        return new DeviceRequests.Claimed(
                forGpus.isEmpty() ? DeviceRequests.Claims.NO_GPU : DeviceRequests.Claims.GPU, known);
    }

    /** Returns nothing unless all GPUs of the claim are in the pool of that node. */
    private static List<String> devicesOf(JsonNode status, @Nullable String node) {
        var results = status.at("/allocation/devices/results")
                .valueStream()
                .filter(device -> device.path("driver").asText().equals(DraPool.DRIVER))
                .toList();
        boolean local =
                results.stream().allMatch(device -> device.path("pool").asText().equals(node));
        return local
                ? results.stream().map(device -> device.path("device").asText()).toList()
                : List.of();
    }

    /** Returns a missing node if the claim cannot be read. */
    private JsonNode statusOf(String namespace, String name) {
        try {
            var path = "/namespaces/" + namespace + "/resourceclaims/" + name;
            var found = servedVersion().map(version -> client.raw("/apis/" + version + path));
            return found.<JsonNode>map(text -> client.getKubernetesSerialization()
                            .unmarshal(text, ObjectNode.class)
                            .withObjectProperty("status"))
                    .orElse(MissingNode.getInstance());
        } catch (KubernetesClientException e) {
            if (e.getCode() != HttpURLConnection.HTTP_FORBIDDEN) {
                throw e;
            }
            var message = "ResourceClaim {}/{} is treated as a GPU claim because it cannot be read: {}";
            LOG.warn(message, namespace, name, ApiClients.describe(e));
            return MissingNode.getInstance();
        }
    }

    private Optional<String> servedVersion() {
        if (groupVersion == null) {
            var group = client.getApiGroup("resource.k8s.io");
            groupVersion = group == null ? null : group.getPreferredVersion().getGroupVersion();
        }
        return Optional.ofNullable(groupVersion);
    }

    /** Each allocated device names its driver. The claim itself names it in v1alpha2, and in v1alpha3 if a driver's controller made the allocation. */
    private static Stream<String> driversOf(JsonNode status) {
        return Stream.concat(
                        status.at("/allocation/devices/results").valueStream().map(device -> device.path("driver")),
                        Stream.of(status.path("driverName"), status.at("/allocation/controller")))
                .map(JsonNode::asText);
    }

    private JsonNode tree(Object value) {
        return client.getKubernetesSerialization().convertValue(value, JsonNode.class);
    }
}
