package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStateTerminated;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodCondition;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.PodStatus;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Instant;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads the parts of a Pod that are optional, or that are split between init containers and other containers. */
public final class Pods {
    private Pods() {}

    public static PodStatus status(Pod pod) {
        return Objects.requireNonNullElseGet(pod.getStatus(), PodStatus::new);
    }

    public static Stream<Container> containers(Pod pod) {
        var spec = Objects.requireNonNullElseGet(pod.getSpec(), PodSpec::new);
        return Stream.concat(spec.getInitContainers().stream(), spec.getContainers().stream());
    }

    public static Stream<ContainerStatus> containerStatuses(Pod pod) {
        var status = status(pod);
        return Stream.concat(status.getInitContainerStatuses().stream(), status.getContainerStatuses().stream());
    }

    public static boolean hasFinished(Pod pod) {
        var phase = status(pod).getPhase();
        return "Succeeded".equals(phase) || "Failed".equals(phase);
    }

    static boolean hasNeverStarted(Pod pod) {
        var states = containerStatuses(pod).flatMap(status -> Stream.of(status.getState(), status.getLastState()));
        return "Pending".equals(status(pod).getPhase())
                && states.filter(Objects::nonNull)
                        .allMatch(state -> state.getRunning() == null && state.getTerminated() == null);
    }

    /** When the last container of a pod with claims exited for good. The kubelet reports it as finished only once its DRA drivers have released them. */
    static Optional<Instant> awaitsReleaseOfClaimsSince(Pod pod) {
        var spec = pod.getSpec();
        if (spec == null
                || (spec.getResourceClaims().isEmpty() && status(pod).getExtendedResourceClaimStatus() == null)) {
            return Optional.empty();
        }
        var ends = status(pod).getContainerStatuses().stream()
                .map(ContainerStatus::getState)
                .filter(Objects::nonNull)
                .map(ContainerState::getTerminated)
                .filter(Objects::nonNull)
                .filter(end -> "Never".equals(spec.getRestartPolicy())
                        || ("OnFailure".equals(spec.getRestartPolicy()) && Objects.equals(end.getExitCode(), 0)))
                .map(ContainerStateTerminated::getFinishedAt)
                .filter(Objects::nonNull)
                .map(Instant::parse)
                .toList();
        return ends.size() == spec.getContainers().size() ? ends.stream().max(Instant::compareTo) : Optional.empty();
    }

    /** The Ready condition, if it is True. */
    static Optional<PodCondition> ready(Pod pod) {
        return status(pod).getConditions().stream()
                .filter(c -> c.getType().equals("Ready") && c.getStatus().equals("True"))
                .findFirst();
    }

    public static boolean tolerates(PodSpec pod, Taint taint) {
        return pod.getTolerations().stream()
                .anyMatch(toleration -> isAnyOr(toleration.getEffect(), taint.getEffect())
                        && isAnyOr(toleration.getKey(), taint.getKey())
                        && ("Exists".equals(toleration.getOperator())
                                || orEmpty(toleration.getValue()).equals(orEmpty(taint.getValue()))));
    }

    private static boolean isAnyOr(@Nullable String tolerated, String actual) {
        return orEmpty(tolerated).isEmpty() || actual.equals(tolerated);
    }

    static String orEmpty(@Nullable String text) {
        return Objects.requireNonNullElse(text, "");
    }
}
