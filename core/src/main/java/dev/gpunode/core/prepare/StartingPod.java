package dev.gpunode.core.prepare;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodStatus;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A pull pod, or an operand's pod that is not ready.
 *
 * @param awaited the images for which the kubelet has not made a container yet
 */
public record StartingPod(
        String name,
        String uid,
        String node,
        boolean pullsOnly,
        Instant createdAt,
        List<String> awaited,
        @Nullable Trouble trouble) {
    public static final String NAME_LABEL = "app.kubernetes.io/name";
    public static final String PULL = "gpunode-pull";

    /** The kubelet's reasons, from pkg/kubelet/images/types.go. */
    private static final Set<String> PULL_ERRORS = Set.of(
            "ErrImagePull",
            "ImagePullBackOff",
            "ImageInspectError",
            "ErrImageNeverPull",
            "InvalidImageName",
            "RegistryUnavailable",
            "SignatureValidationFailed");

    /** These come after the pull. An image need not have the program that a pull pod names. */
    private static final Set<String> AFTER_THE_PULL =
            Set.of("CreateContainerError", "RunContainerError", "CrashLoopBackOff");

    public enum Kind {
        PULL,
        /** A Secret or a ConfigMap that the container reads is missing. */
        CONFIG,
        /** The kubelet has refused or ended the pod, and does not try again. */
        ENDED
    }

    /** What the kubelet says keeps a container from starting. */
    public record Trouble(Kind kind, String image, String words) {
        /** Before Kubernetes 1.32, the message of a back-off leaves the registry's words out. */
        private boolean isBare() {
            return words.matches("Back-off pulling image \"[^\"]*\"");
        }

        /** Ports and request ids differ from one try to the next. */
        private boolean repeats(Trouble earlier) {
            return kind == earlier.kind
                    && image.equals(earlier.image)
                    && (isBare()
                            || (!earlier.isBare()
                                    && (gist().contains(earlier.gist())
                                            || earlier.gist().contains(gist()))));
        }

        private String gist() {
            return words.replaceAll("\\w*[0-9]\\w*", "");
        }
    }

    /** Empty for any other pod. The caller has checked its namespace. */
    public static Optional<StartingPod> of(Pod pod) {
        var metadata = pod.getMetadata();
        boolean pullsOnly = isPullPod(pod);
        var node = pod.getSpec().getNodeName();
        if (node == null
                || (!pullsOnly
                        && (OperandKind.revisionsIn(metadata.getLabels()).isEmpty()
                                || PodView.isReady(pod)
                                || pod.isMarkedForDeletion()))) {
            return Optional.empty();
        }
        var status = Objects.requireNonNullElseGet(pod.getStatus(), PodStatus::new);
        var statuses = Stream.concat(status.getInitContainerStatuses().stream(), status.getContainerStatuses().stream())
                .toList();
        var awaited = Stream.concat(pod.getSpec().getInitContainers().stream(), pod.getSpec().getContainers().stream())
                .filter(container -> stateOf(container, statuses)
                        .filter(StartingPod::hasImage)
                        .isEmpty())
                .toList();
        var trouble = !awaited.isEmpty()
                        && ("Failed".equals(status.getPhase()) || "Succeeded".equals(status.getPhase()))
                ? Optional.of(new Trouble(
                        Kind.ENDED, awaited.get(0).getImage(), words(status.getMessage(), status.getReason())))
                : awaited.stream()
                        .map(container -> stateOf(container, statuses).flatMap(state -> troubleIn(container, state)))
                        .flatMap(Optional::stream)
                        .findFirst();
        return Optional.of(new StartingPod(
                metadata.getName(),
                metadata.getUid(),
                node,
                pullsOnly,
                Instant.parse(metadata.getCreationTimestamp()),
                awaited.stream().map(Container::getImage).distinct().toList(),
                trouble.orElse(null)));
    }

    public static boolean isPullPod(Pod pod) {
        return PULL.equals(pod.getMetadata().getLabels().get(NAME_LABEL));
    }

    /** The kubelet alternates between an error and its back-off. The first words stand until the error changes or the image arrives. */
    public StartingPod after(@Nullable StartingPod earlier) {
        var known = earlier == null || !earlier.uid.equals(uid) ? null : earlier.trouble;
        return known != null && awaited.contains(known.image) && (trouble == null || trouble.repeats(known))
                ? new StartingPod(name, uid, node, pullsOnly, createdAt, awaited, known)
                : this;
    }

    public boolean hasEnded() {
        return trouble != null && trouble.kind == Kind.ENDED;
    }

    public Optional<StatusReason> finding() {
        return Optional.ofNullable(trouble).map(found -> switch (found.kind) {
            case PULL ->
                StatusReason.of(
                        Reason.IMAGE_PULL_FAILED,
                        "Node " + node + " cannot pull " + found.image + ": " + found.words
                                + ". Correct the image, the version or the pull secret. The kubelet keeps trying.");
            case CONFIG ->
                StatusReason.of(
                        Reason.OPERAND_REJECTED,
                        "The kubelet of node " + node + " cannot set up a container of " + found.image + ": "
                                + found.words
                                + ". Create what is missing in gpunode's namespace, or correct the policy.");
            case ENDED ->
                StatusReason.of(
                        Reason.OPERAND_REJECTED,
                        "The kubelet of node " + node + " did not run pod " + name + " for " + found.image + ": "
                                + found.words + ". Make room on the node. The pod is created again.");
        });
    }

    private static Optional<ContainerState> stateOf(Container container, List<ContainerStatus> statuses) {
        return statuses.stream()
                .filter(status -> container.getName().equals(status.getName()))
                .findFirst()
                .map(ContainerStatus::getState);
    }

    /** The kubelet also calls a container terminated if its pod ended before it was created. */
    private static boolean hasImage(ContainerState state) {
        return state.getRunning() != null
                || (state.getTerminated() != null
                        && !"ContainerStatusUnknown"
                                .equals(state.getTerminated().getReason()))
                || (state.getWaiting() != null
                        && AFTER_THE_PULL.contains(
                                String.valueOf(state.getWaiting().getReason())));
    }

    private static Optional<Trouble> troubleIn(Container container, ContainerState state) {
        return Optional.ofNullable(state.getWaiting())
                .filter(waiting -> PULL_ERRORS.contains(String.valueOf(waiting.getReason()))
                        || "CreateContainerConfigError".equals(waiting.getReason()))
                .map(waiting -> new Trouble(
                        PULL_ERRORS.contains(waiting.getReason()) ? Kind.PULL : Kind.CONFIG,
                        container.getImage(),
                        words(waiting.getMessage(), waiting.getReason())));
    }

    private static String words(@Nullable String message, @Nullable String reason) {
        var text = message == null || message.isBlank()
                ? Objects.requireNonNullElse(reason, "it gave no reason")
                : message;
        return Messages.clip(text.strip().replaceFirst("\\.$", ""), 1500);
    }
}
