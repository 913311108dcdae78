package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStateBuilder;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.ContainerStatusBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.PodConditionBuilder;
import io.fabric8.kubernetes.api.model.PodIP;
import io.fabric8.kubernetes.api.model.PodStatus;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;

/** Turns a container's state into a pod's status. It keeps other writers' conditions, and timestamps that are still true. */
final class PodReport {
    private PodReport() {}

    /** A copy of the pod that reports {@code state}; equal to the pod if that does so already. */
    static Pod of(Pod pod, Container.State state, Container.Details details) {
        var copy = new PodBuilder(pod).build();
        var status = copy.getStatus();
        if (hasFinished(pod)) {
            return copy;
        }
        if (status.getStartTime() == null) {
            status.setStartTime(now());
        }
        if (state instanceof Container.Rejected rejected) {
            status.setPhase("Failed");
            status.setReason(rejected.reason());
            status.setMessage(rejected.message());
            return copy;
        }
        details.address().ifPresent(address -> {
            status.setPodIP(address.podIp());
            status.setPodIPs(List.of(new PodIP(address.podIp())));
            copy.getMetadata().getAnnotations().put(LabKubelet.ADDRESS, address.served());
        });
        // A pod whose container is between restarts is still Running.
        if (!(state instanceof Container.Waiting)) {
            boolean failed = state instanceof Container.Finished finished && finished.exitCode() != 0;
            status.setPhase(state instanceof Container.Running ? "Running" : failed ? "Failed" : "Succeeded");
        }
        boolean ready = isReady(state) && details.states().values().stream().allMatch(PodReport::isReady);
        setCondition(status, "PodScheduled", true);
        setCondition(status, "Initialized", true);
        setCondition(status, "ContainersReady", ready);
        setCondition(status, "Ready", ready);
        var initStatuses = new ArrayList<ContainerStatus>();
        for (var container : pod.getSpec().getInitContainers()) {
            var own = details.states().get(container.getName());
            var result = details.initResults().stream()
                    .filter(it -> it.container().equals(container.getName()))
                    .findFirst();
            if (own != null) {
                initStatuses.add(statusOf(container.getName(), container.getImage(), own, List.of()));
            } else if (result.isPresent()) {
                initStatuses.add(initStatus(container.getImage(), result.get(), state.restarts()));
            }
        }
        status.setInitContainerStatuses(initStatuses);
        var before = status.getContainerStatuses();
        status.setContainerStatuses(pod.getSpec().getContainers().stream()
                .map(container -> statusOf(
                        container.getName(),
                        container.getImage(),
                        details.states().getOrDefault(container.getName(), state),
                        before))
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

    private static boolean isReady(Container.State state) {
        return state instanceof Container.Running running && running.ready();
    }

    private static ContainerStatus statusOf(
            String name, String image, Container.State state, List<ContainerStatus> before) {
        return new ContainerStatusBuilder()
                .withName(name)
                .withImage(image)
                .withImageID("")
                .withReady(isReady(state))
                .withStarted(state instanceof Container.Running)
                .withRestartCount(state.restarts())
                .withState(containerState(
                        state,
                        before.stream()
                                .filter(earlier -> earlier.getName().equals(name))
                                .toList()))
                .build();
    }

    /** A container that failed waits for its restart, and the kubelet shows its end as the last state. */
    private static ContainerStatus initStatus(String image, Container.InitResult result, int restarts) {
        boolean passed = result.exitCode() == 0;
        var ended = new ContainerStateBuilder()
                .withNewTerminated()
                .withExitCode(result.exitCode())
                .withMessage(result.message())
                .endTerminated()
                .build();
        return new ContainerStatusBuilder()
                .withName(result.container())
                .withImage(image)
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
            return builder.withNewWaiting(waiting.message().isEmpty() ? null : waiting.message(), waiting.reason())
                    .build();
        }
        if (state instanceof Container.Finished finished) {
            return builder.withNewTerminated()
                    .withExitCode(finished.exitCode())
                    .withReason(finished.exitCode() == 0 ? "Completed" : "Error")
                    .withMessage(finished.message())
                    .withFinishedAt(now())
                    .endTerminated()
                    .build();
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
