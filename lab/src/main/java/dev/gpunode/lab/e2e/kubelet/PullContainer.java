package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.operands.Images;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.Optional;

/** A pod that only pulls images. Each of its containers exits as soon as it has started. */
final class PullContainer implements Container {
    private PullContainer() {}

    /** Empty for any other pod. */
    static Optional<Container> of(Pod pod) {
        return runs(pod) ? Optional.of(new PullContainer()) : Optional.empty();
    }

    static boolean runs(Pod pod) {
        return "gpunode-pull".equals(pod.getMetadata().getLabels().get("app.kubernetes.io/name"));
    }

    /** The kubelet continues with a pod's other containers when one fails to start (SyncPod in kuberuntime_manager.go). */
    static State stateOf(String image) {
        return Images.exists(image) ? new Exited(0) : failure(image, 0);
    }

    /** The kubelet's message (pkg/kubelet/images/image_manager.go), followed by containerd's for a tag that does not exist. */
    static State failure(String image, int restarts) {
        return new Waiting(
                ContainerLifecycle.IMAGE_PULL_BACK_OFF,
                "Back-off pulling image \"%1$s\": ErrImagePull: failed to resolve reference \"%1$s\": not found"
                        .formatted(image),
                restarts);
    }

    @Override
    public State run(Pod pod) {
        return pod.getSpec().getContainers().stream()
                .map(container -> stateOf(container.getImage()))
                .filter(Waiting.class::isInstance)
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
}
