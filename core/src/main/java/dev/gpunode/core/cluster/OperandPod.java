package dev.gpunode.core.cluster;

import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.ContainerState;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodCondition;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state of a pod that belongs to one of gpunode's operand DaemonSets.
 *
 * @param restarts the highest restart count among its containers
 * @param waiting the kubelet's reason why a container is not running, such as ImagePullBackOff
 * @param check the last run of the validator's container that looks for the GPUs
 * @param pullSecrets the pull secrets that the pod was created with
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
    private static final String CHECK_CONTAINER = "validate";
    private static final String WORKLOAD_CONTAINER = "workload";

    /**
     * A finished run of the validator's check.
     *
     * @param output what the container printed, or why the runtime could not start it
     * @param ofWorkload true for the admin's own workload, which is reported only if it fails
     */
    public record Check(int exitCode, String output, boolean ofWorkload) {}

    static Optional<OperandPod> of(Pod pod) {
        var labels = OperandKind.revisionsIn(pod.getMetadata().getLabels()).entrySet();
        return labels.stream().findFirst().map(label -> of(pod, label.getKey(), label.getValue()));
    }

    private static OperandPod of(Pod pod, OperandKind kind, String revision) {
        var counts = Pods.containerStatuses(pod).map(ContainerStatus::getRestartCount);
        int restarts = counts.filter(Objects::nonNull).reduce(0, Math::max);
        var states = Pods.containerStatuses(pod).flatMap(status -> Stream.ofNullable(status.getState()));
        var reasons = states.flatMap(state -> Stream.ofNullable(state.getWaiting()));
        var waiting = reasons.flatMap(it -> Stream.ofNullable(it.getReason()))
                .findFirst()
                .orElse(null);
        var created = pod.getMetadata().getCreationTimestamp();
        var createdAt = created == null ? Instant.EPOCH : Instant.parse(created);
        var readyText = Pods.ready(pod).map(PodCondition::getLastTransitionTime);
        var readySince = readyText.map(Instant::parse).orElse(null);
        var secrets = pod.getSpec().getImagePullSecrets().stream().map(secret -> secret.getName());
        boolean ready = PodView.isReady(pod);
        return new OperandPod(
                kind, revision, ready, restarts, waiting, createdAt, readySince, checkIn(pod), secrets.toList());
    }

    /** The workload runs before the check. So a check that has passed in this boot shows that the workload has too. */
    private static @Nullable Check checkIn(Pod pod) {
        var workload = lastRun(pod, WORKLOAD_CONTAINER);
        return workload != null && workload.exitCode != 0 ? workload : lastRun(pod, CHECK_CONTAINER);
    }

    private static @Nullable Check lastRun(Pod pod, String container) {
        var check = Pods.containerStatuses(pod).filter(it -> it.getName().equals(container));
        var states = check.flatMap(it -> Stream.of(it.getState(), it.getLastState()));
        var last = states.filter(it -> it != null && it.getTerminated() != null).findFirst();
        var ended = last.map(ContainerState::getTerminated).orElse(null);
        return ended == null
                ? null
                : new Check(
                        ended.getExitCode(), Pods.orEmpty(ended.getMessage()), container.equals(WORKLOAD_CONTAINER));
    }
}
