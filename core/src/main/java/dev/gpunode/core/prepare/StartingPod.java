package dev.gpunode.core.prepare;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.Pods;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStateWaiting;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A pull pod, or an operand's pod that is not ready.
 *
 * @param awaited the images for which the kubelet has not created a container yet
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

    private static final int MAX_MESSAGE_LENGTH = 1500;

    /** The kubelet's reasons, from pkg/kubelet/images/types.go. */
    private static final Set<String> PULL_ERRORS = Set.of(
            "ErrImagePull",
            "ImagePullBackOff",
            "ImageInspectError",
            "ErrImageNeverPull",
            "InvalidImageName",
            "RegistryUnavailable",
            "SignatureValidationFailed");

    /** These reasons show that the pull succeeded. An image need not contain the program that a pull pod names. */
    private static final Set<String> AFTER_THE_PULL =
            Set.of("CreateContainerError", "RunContainerError", "CrashLoopBackOff");

    public enum Kind {
        PULL,
        /** A Secret or a ConfigMap that the container reads is missing. */
        CONFIG,
        /** The kubelet has refused or ended the pod, and does not try again. */
        ENDED
    }

    /** Why a container does not start, in the kubelet's words. */
    public record Trouble(Kind kind, String image, String words) {
        private static Trouble of(Kind kind, Container container, @Nullable String message, @Nullable String reason) {
            var text = message == null || message.isBlank()
                    ? Objects.requireNonNullElse(reason, "it gave no reason")
                    : message;
            var words = Messages.clip(text.strip().replaceFirst("\\.$", ""), MAX_MESSAGE_LENGTH);
            return new Trouble(kind, container.getImage(), words);
        }

        /** Before Kubernetes 1.32, the message of a back-off omits the registry's error. */
        private boolean lacksCause() {
            return words.matches("Back-off pulling image \"[^\"]*\"");
        }

        private boolean repeats(Trouble earlier) {
            boolean sameCause = !earlier.lacksCause()
                    && (withoutNumbers().contains(earlier.withoutNumbers())
                            || earlier.withoutNumbers().contains(withoutNumbers()));
            return kind == earlier.kind && image.equals(earlier.image) && (lacksCause() || sameCause);
        }

        /** Omits ports and request IDs, which differ from one attempt to the next. */
        private String withoutNumbers() {
            return words.replaceAll("\\w*[0-9]\\w*", "");
        }
    }

    /** Empty for any other pod. The caller must check the namespace. */
    public static Optional<StartingPod> of(Pod pod) {
        var metadata = pod.getMetadata();
        var node = pod.getSpec().getNodeName();
        if (node == null || !(isPullPod(pod) || isStartingOperand(pod))) {
            return Optional.empty();
        }
        var awaited = Pods.containers(pod)
                .filter(container -> !hasImage(stateOf(container, pod)))
                .toList();
        var images = awaited.stream().map(Container::getImage).distinct().toList();
        var troubles = awaited.stream().flatMap(container -> troubleOf(container, pod).stream());
        var trouble = troubles.findFirst().orElse(null);
        var created = Instant.parse(metadata.getCreationTimestamp());
        return Optional.of(
                new StartingPod(metadata.getName(), metadata.getUid(), node, isPullPod(pod), created, images, trouble));
    }

    public static boolean isPullPod(Pod pod) {
        return PULL.equals(pod.getMetadata().getLabels().get(NAME_LABEL));
    }

    /** The kubelet alternates between an error and its back-off. The first message is kept until the error changes or the image arrives. */
    public StartingPod after(@Nullable StartingPod earlier) {
        var known = earlier == null || !earlier.uid.equals(uid) ? null : earlier.trouble;
        return known != null && awaited.contains(known.image) && (trouble == null || trouble.repeats(known))
                ? new StartingPod(name, uid, node, pullsOnly, createdAt, awaited, known)
                : this;
    }

    public boolean hasEnded() {
        return trouble != null && trouble.kind == Kind.ENDED;
    }

    /** Present if the kubelet has said why the pod does not start. */
    public Optional<StatusReason> finding() {
        if (trouble == null) {
            return Optional.empty();
        }
        var cause = trouble.image + ": " + trouble.words;
        var message = switch (trouble.kind) {
            case PULL ->
                "Node %s cannot pull %s. Correct the image, the version or the pull secret. The kubelet keeps trying."
                        .formatted(node, cause);
            case CONFIG ->
                "The kubelet of node %s cannot set up a container of %s. Create the missing object in gpunode's namespace, or correct the policy."
                        .formatted(node, cause);
            case ENDED ->
                "The kubelet of node %s did not run pod %s for %s. Free resources on the node. The pod will be created again."
                        .formatted(node, name, cause);
        };
        return Optional.of(StatusReason.of(
                trouble.kind == Kind.PULL ? Reason.IMAGE_PULL_FAILED : Reason.OPERAND_REJECTED, message));
    }

    private static boolean isStartingOperand(Pod pod) {
        return !OperandKind.revisionsIn(pod.getMetadata().getLabels()).isEmpty()
                && !PodView.isReady(pod)
                && !pod.isMarkedForDeletion();
    }

    private static ContainerState stateOf(Container container, Pod pod) {
        var own =
                Pods.containerStatuses(pod).filter(status -> container.getName().equals(status.getName()));
        return own.findFirst().map(ContainerStatus::getState).orElseGet(ContainerState::new);
    }

    /** The kubelet also reports a container as terminated if its pod ended before the container was created. */
    private static boolean hasImage(ContainerState state) {
        var terminated = state.getTerminated();
        var waiting = state.getWaiting();
        return state.getRunning() != null
                || (terminated != null && !"ContainerStatusUnknown".equals(terminated.getReason()))
                || (waiting != null && AFTER_THE_PULL.contains(String.valueOf(waiting.getReason())));
    }

    private static Optional<Trouble> troubleOf(Container container, Pod pod) {
        if (Pods.hasFinished(pod)) {
            var status = pod.getStatus();
            return Optional.of(Trouble.of(Kind.ENDED, container, status.getMessage(), status.getReason()));
        }
        var waiting = Objects.requireNonNullElseGet(stateOf(container, pod).getWaiting(), ContainerStateWaiting::new);
        var reason = String.valueOf(waiting.getReason());
        var kind = PULL_ERRORS.contains(reason)
                ? Kind.PULL
                : reason.equals("CreateContainerConfigError") ? Kind.CONFIG : null;
        return Optional.ofNullable(kind).map(found -> Trouble.of(found, container, waiting.getMessage(), reason));
    }
}
