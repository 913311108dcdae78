package dev.gpunode.operator.cluster;

import dev.gpunode.core.kubevirt.AllowList;
import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Follows the KubeVirt resource, and the HyperConverged resource that may own it. */
public final class KubeVirtWatch {
    private static final Logger LOG = LoggerFactory.getLogger(KubeVirtWatch.class);

    private final Consumer<@Nullable KubeVirt> sink;
    private final OptionalResource kubeVirts;
    private final OptionalResource owners;

    public KubeVirtWatch(KubernetesClient client, Consumer<@Nullable KubeVirt> sink) {
        this.sink = sink;
        kubeVirts = new OptionalResource(client, List.of(AllowList.Form.KUBEVIRT), this::publish);
        owners = new OptionalResource(
                client,
                List.of(AllowList.Form.HYPERCONVERGED_V1, AllowList.Form.HYPERCONVERGED_V1BETA1),
                this::publish);
    }

    /** Returns once the sink is up to date, so that a restart does not take KubeVirt for absent. Trouble stops nothing else. */
    public void start() throws InterruptedException {
        for (var resource : List.of(owners, kubeVirts)) {
            try {
                resource.start();
            } catch (ExecutionException | TimeoutException e) {
                LOG.warn("KubeVirt cannot be watched yet; check the operator's RBAC: {}", ApiClients.describe(e));
            }
        }
        publish();
    }

    private synchronized void publish() {
        var hyperConverged = owners.list(AllowList::of);
        sink.accept(kubeVirts.list((form, resource) -> KubeVirt.of(resource, hyperConverged)).stream()
                .min(Comparator.comparing(kubeVirt -> kubeVirt.own().toString()))
                .orElse(null));
    }
}
