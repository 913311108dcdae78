package dev.gpunode.core.cluster;

import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state of a pod of one of gpunode's operand DaemonSets.
 *
 * @param waiting the kubelet's word for why a container is not running, such as ImagePullBackOff
 * @param restarts those of the container that has restarted most
 * @param check for the validator: the last run of the container that looks for the GPUs
 * @param pullSecrets those that the pod was created with
 */
public record OperandPod(
        OperandKind kind,
        String revision,
        boolean ready,
        int restarts,
        @Nullable String waiting,
        Instant createdAt,
        @Nullable Instant readySince,
        @Nullable Check check,
        List<String> pullSecrets) {
    // SHIM: use the canonical constructor
    public OperandPod(
            OperandKind kind,
            String revision,
            boolean ready,
            int restarts,
            @Nullable String waiting,
            Instant createdAt,
            @Nullable Instant readySince,
            @Nullable Check check) {
        this(kind, revision, ready, restarts, waiting, createdAt, readySince, check, List.of());
    }

    private static final String CHECK_CONTAINER = "validate";

    /**
     * A finished run of the validator's check.
     *
     * @param output what the container printed, or why the runtime could not start it
     */
    public record Check(int exitCode, String output) {}

    static Optional<OperandPod> of(Pod pod) {
        var status = Optional.ofNullable(pod.getStatus());
        var containers = status.stream()
                .flatMap(s -> Stream.concat(s.getInitContainerStatuses().stream(), s.getContainerStatuses().stream()))
                .toList();
        return OperandKind.revisionsIn(pod.getMetadata().getLabels()).entrySet().stream()
                .findFirst()
                .map(label ->
                        new OperandPod(
                                label.getKey(),
                                label.getValue(),
                                PodView.isReady(pod),
                                containers.stream()
                                        .mapToInt(c -> Objects.requireNonNullElse(c.getRestartCount(), 0))
                                        .max()
                                        .orElse(0),
                                containers.stream()
                                        .flatMap(c -> Optional.ofNullable(c.getState())
                                                .map(s -> s.getWaiting())
                                                .map(w -> w.getReason())
                                                .stream())
                                        .findFirst()
                                        .orElse(null),
                                Optional.ofNullable(pod.getMetadata().getCreationTimestamp())
                                        .map(Instant::parse)
                                        .orElse(Instant.EPOCH),
                                status.stream()
                                        .flatMap(s -> s.getConditions().stream())
                                        .filter(c -> c.getType().equals("Ready")
                                                && c.getStatus().equals("True"))
                                        .flatMap(c -> Stream.ofNullable(c.getLastTransitionTime()))
                                        .findFirst()
                                        .map(Instant::parse)
                                        .orElse(null),
                                checkIn(containers).orElse(null),
                                pod.getSpec().getImagePullSecrets().stream()
                                        .map(secret -> secret.getName())
                                        .toList()));
    }

    private static Optional<Check> checkIn(List<ContainerStatus> containers) {
        return containers.stream()
                .filter(container -> container.getName().equals(CHECK_CONTAINER))
                .flatMap(container -> Stream.of(container.getState(), container.getLastState()))
                .filter(state -> state != null && state.getTerminated() != null)
                .map(ContainerState::getTerminated)
                .findFirst()
                .map(ended -> new Check(ended.getExitCode(), Objects.requireNonNullElse(ended.getMessage(), "")));
    }
}
