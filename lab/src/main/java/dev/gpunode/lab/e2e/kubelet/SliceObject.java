package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.kubelet.DraDevice;
import dev.gpunode.lab.simulator.kubelet.DraManager;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.GenericKubernetesResourceBuilder;
import io.fabric8.kubernetes.api.model.OwnerReference;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The ResourceSlice of a node, as the DRA driver writes it and the kubelet deletes it. Not thread-safe. */
final class SliceObject {
    private static final ResourceDefinitionContext KIND = new ResourceDefinitionContext.Builder()
            .withGroup("resource.k8s.io")
            .withVersion("v1")
            .withKind("ResourceSlice")
            .withPlural("resourceslices")
            .build();

    /** The real driver watches its slice, and so notices at once if someone deletes it. */
    private static final Duration CHECK_INTERVAL = Duration.ofSeconds(5);

    private final KubernetesClient client;
    private final String node;
    private final DraManager dra;
    private Optional<List<DraDevice>> written = Optional.empty();
    private Instant nextCheck = Instant.MIN;

    SliceObject(KubernetesClient client, String node, DraManager dra) {
        this.client = client;
        this.node = node;
        this.dra = dra;
    }

    /** A node that has never had a DRA driver sends no request. */
    void sync() {
        var wanted = dra.published();
        boolean changed = !wanted.equals(written);
        if (!changed && (wanted.isEmpty() || !dra.hasPlugin() || Instant.now().isBefore(nextCheck))) {
            return;
        }
        var slices = client.genericKubernetesResources(KIND);
        var own = slices.withField("spec.nodeName", node).withField("spec.driver", DraDevice.DRIVER);
        if (wanted.isEmpty()) {
            own.delete();
        } else {
            var spec = DraDevice.sliceSpec(node, wanted.get());
            var existing = own.list().getItems();
            if (existing.isEmpty()) {
                newSlice(spec).ifPresent(slice -> slices.resource(slice).create());
            } else if (changed) {
                existing.get(0).setAdditionalProperty("spec", spec);
                slices.resource(existing.get(0)).update();
            }
        }
        written = wanted;
        nextCheck = Instant.now().plus(CHECK_INTERVAL);
    }

    /** The Node owns the slice. Empty while the Node is deleted. */
    private Optional<GenericKubernetesResource> newSlice(Map<String, Object> spec) {
        return Optional.ofNullable(client.nodes().withName(node).get())
                .map(owner -> new GenericKubernetesResourceBuilder()
                        .withApiVersion("resource.k8s.io/v1")
                        .withKind(KIND.getKind())
                        .withNewMetadata()
                        .withGenerateName("00000-" + DraDevice.DRIVER + "-" + node + "-")
                        .withOwnerReferences(new OwnerReference(
                                "v1",
                                null,
                                true,
                                "Node",
                                node,
                                owner.getMetadata().getUid()))
                        .endMetadata()
                        .addToAdditionalProperties("spec", spec)
                        .build());
    }
}
