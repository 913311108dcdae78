package dev.gpunode.operator.controllers;

import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.operator.cluster.KubeVirtWatch;
import io.fabric8.kubernetes.api.model.Node;
import io.javaoperatorsdk.operator.processing.event.source.AbstractEventSource;
import java.util.Set;

/** Has the SDK start the KubeVirt watch with the others. Its own informers cannot wait for a CRD to appear. */
final class KubeVirtSource extends AbstractEventSource<KubeVirt, Node> {
    private final KubeVirtWatch watch;

    KubeVirtSource(KubeVirtWatch watch) {
        super(KubeVirt.class);
        this.watch = watch;
    }

    @Override
    public void start() {
        try {
            watch.start();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        super.start();
    }

    @Override
    public Set<KubeVirt> getSecondaryResources(Node primary) {
        return Set.of();
    }
}
