package dev.gpunode.operator.cluster;

import dev.gpunode.core.kubevirt.AllowList;
import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.javaoperatorsdk.operator.processing.event.source.AbstractEventSource;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Watches the KubeVirt resource, and the HyperConverged resource that may own it. This is a custom event source,
 * because the SDK's informers cannot wait for a CRD to be installed.
 */
public final class KubeVirtWatch extends AbstractEventSource<KubeVirt, Node> {
    private static final Logger LOG = LoggerFactory.getLogger(KubeVirtWatch.class);

    private final Consumer<@Nullable KubeVirt> sink;
    private final OptionalResource kubeVirts;
    private final OptionalResource owners;

    public KubeVirtWatch(KubernetesClient client, Consumer<@Nullable KubeVirt> sink) {
        super(KubeVirt.class);
        this.sink = sink;
        kubeVirts = new OptionalResource(client, List.of(AllowList.Form.KUBEVIRT), this::publish);
        var ownerForms = List.of(AllowList.Form.HYPERCONVERGED_V1, AllowList.Form.HYPERCONVERGED_V1BETA1);
        owners = new OptionalResource(client, ownerForms, this::publish);
    }

    /** Waits for the first list, so that KubeVirt does not seem absent after a restart. A failure is only logged. */
    @Override
    public void start() {
        for (var resource : List.of(owners, kubeVirts)) {
            try {
                resource.start();
            } catch (ExecutionException | TimeoutException e) {
                LOG.warn("KubeVirt cannot be watched yet; check the operator's RBAC: {}", ApiClients.describe(e));
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
        publish();
        super.start();
    }

    @Override
    public Set<KubeVirt> getSecondaryResources(Node node) {
        return current().stream().collect(Collectors.toSet());
    }

    private synchronized void publish() {
        sink.accept(current().orElse(null));
    }

    private Optional<KubeVirt> current() {
        var hyperConverged = owners.list(AllowList::of);
        return kubeVirts.list((form, resource) -> KubeVirt.of(resource, hyperConverged)).stream()
                .min(Comparator.comparing(kubeVirt -> kubeVirt.own().toString()));
    }
}
