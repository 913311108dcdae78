package dev.gpunode.core.discovery;

import dev.gpunode.api.Messages;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.Pods;
import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state of a pod that looks for GPUs on one node.
 *
 * @param result null unless the pod has succeeded and left a valid result
 * @param state the kubelet's description of the pod, for the message about a failure
 */
public record DiscoveryPod(
        String name,
        String uid,
        String node,
        boolean finished,
        @Nullable DiscoveryResult result,
        String state) {
    public static final String NAME_LABEL = "app.kubernetes.io/name";
    public static final String NAME = "gpunode-discovery";

    private static final int MAX_STATE_LENGTH = 500;

    /** The name follows from the Node's uid. A Node therefore never has two pods, and never gets the result of an earlier Node. */
    public static String nameFor(NodeView node) {
        return NAME + "-" + node.uid();
    }

    /** Empty for any other pod. The caller must check the namespace. */
    public static Optional<DiscoveryPod> of(Pod pod) {
        var metadata = pod.getMetadata();
        if (!NAME.equals(metadata.getLabels().get(NAME_LABEL)) || pod.getSpec().getNodeName() == null) {
            return Optional.empty();
        }
        var container = Pods.containerStatuses(pod)
                .findFirst()
                .map(ContainerStatus::getState)
                .orElseGet(ContainerState::new);
        var result = Optional.ofNullable(container.getTerminated())
                .filter(ended -> Objects.equals(ended.getExitCode(), 0))
                .flatMap(ended -> DiscoveryResult.parse(String.valueOf(ended.getMessage())));
        return Optional.of(new DiscoveryPod(
                metadata.getName(),
                metadata.getUid(),
                pod.getSpec().getNodeName(),
                Pods.hasFinished(pod),
                result.orElse(null),
                describe(pod, container)));
    }

    private static String describe(Pod pod, ContainerState container) {
        var status = Pods.status(pod);
        var ofPod = Stream.of(status.getPhase(), status.getReason(), status.getMessage());
        var ofContainer = Stream.concat(
                Stream.ofNullable(container.getWaiting()).flatMap(it -> Stream.of(it.getReason(), it.getMessage())),
                Stream.ofNullable(container.getTerminated()).flatMap(it -> Stream.of(it.getReason(), it.getMessage())));
        var parts = Stream.concat(ofPod, ofContainer).filter(Objects::nonNull).map(String::strip);
        var text = parts.collect(Collectors.joining(": "));
        return text.isEmpty() ? "Pending" : Messages.clip(text, MAX_STATE_LENGTH);
    }
}
