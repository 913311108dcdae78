package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStateBuilder;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.ContainerStatusBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.PodConditionBuilder;
import io.fabric8.kubernetes.api.model.PodStatus;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;

/** Turns a container's state into a pod's status. It keeps other writers' conditions, and timestamps that are still true. */
final class PodReport {
    private PodReport() {}

    /** A copy of the pod that reports {@code state}; equal to the pod if that does so already. */
    static Pod of(Pod pod, Container.State state, Optional<Container.InitResult> init) {
        var copy = new PodBuilder(pod).build();
        var status = copy.getStatus();
        if (hasFinished(pod)) {
            return copy;
        }
        if (status.getStartTime() == null) {
            status.setStartTime(now());
        }
        // A pod whose container is between restarts is still Running.
        if (!(state instanceof Container.Waiting)) {
            status.setPhase(state instanceof Container.Running ? "Running" : "Succeeded");
        }
        boolean ready = state instanceof Container.Running running && running.ready();
        setCondition(status, "PodScheduled", true);
        setCondition(status, "Initialized", true);
        setCondition(status, "ContainersReady", ready);
        setCondition(status, "Ready", ready);
        status.setInitContainerStatuses(init.stream()
                .map(result -> initStatus(pod, result, state.restarts()))
                .toList());
        var before = status.getContainerStatuses();
        status.setContainerStatuses(pod.getSpec().getContainers().stream()
                .map(container -> new ContainerStatusBuilder()
                        .withName(container.getName())
                        .withImage(container.getImage())
                        .withImageID("")
                        .withReady(ready)
                        .withStarted(state instanceof Container.Running)
                        .withRestartCount(state.restarts())
                        .withState(containerState(
                                PullContainer.runs(pod) ? PullContainer.stateOf(container.getImage()) : state, before))
                        .build())
                .toList());
        return copy;
    }

    /** The pod as the node lifecycle controller marks it on an unreachable node. */
    static Pod unreachable(Pod pod) {
        var copy = new PodBuilder(pod).build();
        setCondition(copy.getStatus(), "Ready", false);
        return copy;
    }

    static boolean hasFinished(Pod pod) {
        return List.of("Succeeded", "Failed").contains(pod.getStatus().getPhase());
    }

    static String now() {
        return Instant.now().truncatedTo(ChronoUnit.SECONDS).toString();
    }

    /** A container that failed waits for its restart, and the kubelet shows its end as the last state. */
    private static ContainerStatus initStatus(Pod pod, Container.InitResult result, int restarts) {
        boolean passed = result.exitCode() == 0;
        var ended = new ContainerStateBuilder()
                .withNewTerminated()
                .withExitCode(result.exitCode())
                .withMessage(result.message())
                .endTerminated()
                .build();
        return new ContainerStatusBuilder()
                .withName(result.container())
                .withImage(pod.getSpec().getContainers().get(0).getImage())
                .withImageID("")
                .withReady(passed)
                .withRestartCount(restarts)
                .withState(
                        passed
                                ? ended
                                : new ContainerStateBuilder()
                                        .withNewWaiting(null, "CrashLoopBackOff")
                                        .build())
                .withLastState(passed ? new ContainerState() : ended)
                .build();
    }

    private static ContainerState containerState(Container.State state, List<ContainerStatus> before) {
        var builder = new ContainerStateBuilder();
        if (state instanceof Container.Waiting waiting) {
            return builder.withNewWaiting(waiting.message(), waiting.reason()).build();
        }
        if (state instanceof Container.Exited) {
            return before.stream()
                    .map(ContainerStatus::getState)
                    .filter(earlier -> earlier.getTerminated() != null)
                    .findFirst()
                    .orElseGet(() -> builder.withNewTerminated()
                            .withExitCode(0)
                            .withReason("Completed")
                            .withFinishedAt(now())
                            .endTerminated()
                            .build());
        }
        return before.stream()
                .filter(status -> status.getRestartCount() == state.restarts())
                .map(ContainerStatus::getState)
                .filter(earlier -> earlier.getRunning() != null)
                .findFirst()
                .orElseGet(() -> builder.withNewRunning(now()).build());
    }

    private static void setCondition(PodStatus status, String type, boolean holds) {
        var value = holds ? "True" : "False";
        var conditions = status.getConditions();
        conditions.removeIf(condition ->
                condition.getType().equals(type) && !condition.getStatus().equals(value));
        if (conditions.stream().noneMatch(condition -> condition.getType().equals(type))) {
            conditions.add(new PodConditionBuilder()
                    .withType(type)
                    .withStatus(value)
                    .withLastTransitionTime(now())
                    .build());
        }
    }
}
