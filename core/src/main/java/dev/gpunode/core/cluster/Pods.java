package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodCondition;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.PodStatus;
import io.fabric8.kubernetes.api.model.Taint;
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
