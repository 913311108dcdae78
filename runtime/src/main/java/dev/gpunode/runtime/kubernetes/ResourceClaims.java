package dev.gpunode.runtime.kubernetes;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodStatus;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.net.HttpURLConnection;
import java.util.ArrayList;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds out whether a pod's ResourceClaims are for GPUs. An instance caches the API version, so create one for each list of pods. */
public final class ResourceClaims {
    private static final Logger LOG = LoggerFactory.getLogger(ResourceClaims.class);

    /** NVIDIA's DRA driver used the second name on Kubernetes 1.30. */
    private static final Set<String> GPU_DRIVERS = Set.of("gpu.nvidia.com", "gpu.resource.nvidia.com");

    private final KubernetesClient client;
    private @Nullable String groupVersion;

    public ResourceClaims(KubernetesClient client) {
        this.client = client;
    }

    public DeviceRequests.Claims useOf(Pod pod) {
        var status = Objects.requireNonNullElseGet(pod.getStatus(), PodStatus::new);
        var claims = pod.getSpec().getResourceClaims();
        var names = new ArrayList<@Nullable String>();
        claims.forEach(claim -> names.add(claim.getResourceClaimName()));
        // Kubernetes 1.30 has the name one level deeper.
        claims.forEach(
                claim -> names.add(tree(claim).at("/source/resourceClaimName").textValue()));
        status.getResourceClaimStatuses().forEach(claim -> names.add(claim.getResourceClaimName()));
        var extended = status.getExtendedResourceClaimStatus();
        names.add(extended == null ? null : extended.getResourceClaimName());
        var namespace = pod.getMetadata().getNamespace();
        boolean gpu = names.stream().anyMatch(name -> name != null && mayBeGpu(namespace, name));
        return gpu ? DeviceRequests.Claims.GPU : DeviceRequests.Claims.NO_GPU;
    }

    /** A claim that cannot be read may be for a GPU. */
    private boolean mayBeGpu(String namespace, String name) {
        try {
            var path = "/namespaces/" + namespace + "/resourceclaims/" + name;
            var found = servedVersion().map(version -> client.raw("/apis/" + version + path));
            return found.map(text -> client.getKubernetesSerialization().unmarshal(text, JsonNode.class))
                    .map(claim -> driversOf(claim.path("status")).anyMatch(GPU_DRIVERS::contains))
                    .orElse(true);
        } catch (KubernetesClientException e) {
            if (e.getCode() != HttpURLConnection.HTTP_FORBIDDEN) {
                throw e;
            }
            var message = "ResourceClaim {}/{} is treated as a GPU claim because it cannot be read: {}";
            LOG.warn(message, namespace, name, ApiClients.describe(e));
            return true;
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
