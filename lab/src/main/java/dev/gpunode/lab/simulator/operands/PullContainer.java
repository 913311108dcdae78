package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.kubelet.Container;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.Optional;

/** A pod that only pulls images. Each of its containers ends as soon as it has started. */
public final class PullContainer implements Container {
    private PullContainer() {}

    /** Empty for any other pod. */
    public static Optional<Container> of(Pod pod) {
        return runs(pod) ? Optional.of(new PullContainer()) : Optional.empty();
    }

    public static boolean runs(Pod pod) {
        return "gpunode-pull".equals(pod.getMetadata().getLabels().get("app.kubernetes.io/name"));
    }

    @Override
    public State run(Pod pod) {
        return pod.getSpec().getContainers().stream()
                .flatMap(container -> Registry.failure(container.getImage(), 0).stream())
                .findFirst()
                .orElse(new Exited(0));
    }

    @Override
    public State end(Pod pod) {
        return new Exited(0);
    }

    @Override
    public void kill() {
        // It has no process.
    }

    /** The kubelet goes on to a pod's other containers when one fails to start (SyncPod in kuberuntime_manager.go). */
    public static State stateOf(String image) {
        return Registry.failure(image, 0).orElse(new Exited(0));
    }
}
