package dev.gpunode.agent.loop;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.Pods;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.OnChange;
import dev.gpunode.runtime.kubernetes.DraKinds;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Watches the ResourceSlices of one node, and reads the ResourceClaims of its pods. It sends no request until it is first used. */
final class DraWatch implements AutoCloseable {
    /** No event tells that the API has appeared, or that a claim can be read now. */
    private static final Duration RETRY_INTERVAL = Duration.ofSeconds(30);

    private final KubernetesClient client;
    private final String node;
    private final Clock clock;
    private final Runnable onChange;

    /** A pod's claims keep their devices for as long as the pod is on its node. */
    private final Map<String, Read> claimsByPod = new HashMap<>();

    private @Nullable SharedIndexInformer<GenericKubernetesResource> slices;
    private DraPool failure = new DraPool.Unread();
    private Instant retryAt = Instant.MIN;

    private record Read(DeviceRequests.Claimed claimed, Instant until) {}

    DraWatch(KubernetesClient client, String node, Clock clock, Runnable onChange) {
        this.client = client;
        this.node = node;
        this.clock = clock;
        this.onChange = onChange;
    }

    DraPool pool() {
        if (slices == null && !clock.instant().isBefore(retryAt)) {
            start();
        }
        var json = client.getKubernetesSerialization();
        return slices == null
                ? failure
                : DraPool.of(
                        node,
                        slices.getStore().list().stream()
                                .map(slice -> json.convertValue(slice, JsonNode.class))
                                .toList());
    }

    List<PodView> withClaims(List<Pod> pods) {
        var now = clock.instant();
        var uids = pods.stream().map(pod -> pod.getMetadata().getUid()).collect(Collectors.toSet());
        claimsByPod.entrySet().removeIf(known -> !uids.contains(known.getKey()) || now.isAfter(known.getValue().until));
        var reader = new ResourceClaims(client);
        return PodView.of(
                pods,
                pod -> claimsByPod.computeIfAbsent(pod.getMetadata().getUid(), uid -> read(reader, pod, now)).claimed);
    }

    /** A claim that cannot be read now must not keep the agent from its other work. Its pod counts as a user of every GPU. */
    private static Read read(ResourceClaims reader, Pod pod, Instant now) {
        try {
            var claimed = reader.useOf(pod);
            boolean complete = !claimed.devices().isEmpty()
                    || (claimed.claims() == DeviceRequests.Claims.NO_GPU
                            && !"Pending".equals(Pods.status(pod).getPhase()));
            return new Read(claimed, complete ? Instant.MAX : now.plus(RETRY_INTERVAL));
        } catch (KubernetesClientException e) {
            return new Read(DeviceRequests.Claimed.UNREAD, now.plus(RETRY_INTERVAL));
        }
    }

    private void start() {
        retryAt = clock.instant().plus(RETRY_INTERVAL);
        var own = client.genericKubernetesResources(DraKinds.RESOURCE_SLICE).withField("spec.nodeName", node);
        try {
            // The informer would log a stack trace for a missing API.
            own.list();
            slices = own.runnableInformer(0)
                    .exceptionHandler((started, problem) -> started)
                    .addEventHandler(new OnChange<>(onChange))
                    .run();
        } catch (KubernetesClientException e) {
            failure = ApiClients.isGone(e) ? new DraPool.NoApi() : new DraPool.Unreadable(ApiClients.describe(e));
        }
    }

    /** Ends the watch. The next use starts another. */
    @Override
    public void close() {
        if (slices != null) {
            slices.close();
        }
        slices = null;
        retryAt = Instant.MIN;
        claimsByPod.clear();
    }
}
