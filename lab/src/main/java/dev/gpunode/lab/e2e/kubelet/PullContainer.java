package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.kubelet.PodConfig;
import dev.gpunode.lab.simulator.operands.Images;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A pod that only pulls images. Each of its containers exits as soon as it has started. */
final class PullContainer implements Container {
    private final ApiConfigSource source;
    private final Map<String, State> states = new LinkedHashMap<>();

    private PullContainer(ApiConfigSource source) {
        this.source = source;
    }

    /** Empty for any other pod. */
    static Optional<Container> of(Pod pod, KubernetesClient client) {
        boolean pulls = "gpunode-pull".equals(pod.getMetadata().getLabels().get("app.kubernetes.io/name"));
        return pulls
                ? Optional.of(new PullContainer(
                        new ApiConfigSource(client, pod.getMetadata().getNamespace())))
                : Optional.empty();
    }

    /** Why the kubelet cannot create a container. For a tag that does not exist, the message is the kubelet's (pkg/kubelet/images/image_manager.go), followed by containerd's. */
    static Optional<State> obstacle(String image, Optional<String> configError, int restarts) {
        if (Images.exists(image)) {
            return configError.map(message -> new Waiting(PodConfig.CONFIG_ERROR, message, restarts));
        }
        var message = "Back-off pulling image \"%1$s\": ErrImagePull: failed to resolve reference \"%1$s\": not found"
                .formatted(image);
        return Optional.of(new Waiting(ContainerLifecycle.IMAGE_PULL_BACK_OFF, message, restarts));
    }

    /** The kubelet continues with a pod's other containers when one fails to start (SyncPod in kuberuntime_manager.go). */
    @Override
    public State run(Pod pod) {
        source.beginSync();
        var config = new PodConfig(
                pod.getSpec(), pod.getMetadata().getAnnotations(), pod.getSpec().getNodeName(), source);
        for (var container : pod.getSpec().getContainers()) {
            if (!(states.get(container.getName()) instanceof Exited)) {
                states.put(
                        container.getName(),
                        obstacle(container.getImage(), config.errorOf(container), 0)
                                .orElse(new Exited(0)));
            }
        }
        return states.values().stream()
                .filter(Waiting.class::isInstance)
                .findFirst()
                .orElse(new Exited(0));
    }

    @Override
    public Details details() {
        return new Details(List.of(), Map.copyOf(states), Optional.empty());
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
