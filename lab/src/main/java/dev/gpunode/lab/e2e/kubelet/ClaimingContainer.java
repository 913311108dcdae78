package dev.gpunode.lab.e2e.kubelet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.simulator.kubelet.DraDevice;
import dev.gpunode.lab.simulator.kubelet.DraManager;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A pod that has ResourceClaims. They are prepared before its container starts, and released before the pod can end. */
final class ClaimingContainer implements Container {
    private static final Duration RETRY_INTERVAL = Duration.ofSeconds(1);

    private final KubernetesClient client;
    private final DraManager dra;
    private final String uid;
    private final Container inner;
    private @Nullable List<DraManager.Claim> claims;
    private Instant nextRead = Instant.MIN;
    private int restarts;

    ClaimingContainer(KubernetesClient client, DraManager dra, String uid, Container inner) {
        this.client = client;
        this.dra = dra;
        this.uid = uid;
        this.inner = inner;
    }

    /** The scheduler makes a claim for a pod that asks for an extended resource which a DeviceClass serves. */
    static boolean hasClaims(Pod pod) {
        return !pod.getSpec().getResourceClaims().isEmpty() || pod.getStatus().getExtendedResourceClaimStatus() != null;
    }

    @Override
    public State run(Pod pod) {
        if (claims == null && Instant.now().isAfter(nextRead)) {
            nextRead = Instant.now().plus(RETRY_INTERVAL);
            claims = read(pod).orElse(null);
        }
        var problem =
                claims == null ? Optional.of("a ResourceClaim is not reserved for the pod") : dra.prepare(uid, claims);
        if (problem.isPresent()) {
            return new Waiting("ContainerCreating", "Failed to prepare dynamic resources: " + problem.get(), restarts);
        }
        var state = inner.run(pod);
        restarts = state.restarts();
        return state;
    }

    @Override
    public Details details() {
        return inner.details();
    }

    @Override
    public State end(Pod pod) {
        var state = inner.end(pod);
        return state instanceof Exited && !dra.unprepare(uid) ? new Running(false, state.restarts()) : state;
    }

    @Override
    public void kill() {
        inner.kill();
    }

    @Override
    public void remove() {
        inner.remove();
        dra.abandon(uid);
    }

    /** Returns the claims for NVIDIA's driver, or empty until every claim is reserved for the pod. Those of other drivers need nothing here. */
    private Optional<List<DraManager.Claim>> read(Pod pod) {
        var found = new ArrayList<DraManager.Claim>();
        for (var name : namesOf(pod)) {
            var claim = name.flatMap(it -> get(pod.getMetadata().getNamespace(), it))
                    .orElse(null);
            if (claim == null
                    || !claim.at("/status/reservedFor").findValuesAsText("uid").contains(uid)) {
                return Optional.empty();
            }
            var devices = claim.at("/status/allocation/devices/results")
                    .valueStream()
                    .filter(result -> result.path("driver").asText().equals(DraDevice.DRIVER))
                    .map(result -> result.path("device").asText())
                    .toList();
            if (!devices.isEmpty()) {
                found.add(new DraManager.Claim(claim.at("/metadata/uid").asText(), devices));
            }
        }
        return Optional.of(found);
    }

    /** A claim from a template has no name until the controller manager has created it. */
    private static List<Optional<String>> namesOf(Pod pod) {
        var names = new ArrayList<Optional<String>>();
        for (var claim : pod.getSpec().getResourceClaims()) {
            names.add(Optional.ofNullable(claim.getResourceClaimName())
                    .or(() -> pod.getStatus().getResourceClaimStatuses().stream()
                            .filter(status -> status.getName().equals(claim.getName()))
                            .findFirst()
                            .map(status -> status.getResourceClaimName())));
        }
        Optional.ofNullable(pod.getStatus().getExtendedResourceClaimStatus())
                .ifPresent(status -> names.add(Optional.of(status.getResourceClaimName())));
        return names;
    }

    private Optional<JsonNode> get(String namespace, String name) {
        try {
            var text = client.raw("/apis/resource.k8s.io/v1/namespaces/" + namespace + "/resourceclaims/" + name);
            return Optional.ofNullable(text)
                    .map(json -> client.getKubernetesSerialization().unmarshal(json, JsonNode.class));
        } catch (KubernetesClientException serverIsDown) {
            return Optional.empty();
        }
    }
}
