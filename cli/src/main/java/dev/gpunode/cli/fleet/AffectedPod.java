package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.node.EvictionBlocker;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * A pod or VM that has to leave, judged as the operator judges it.
 *
 * @param certain false where it stays if the kubelet has given it only other GPUs
 * @param why why it is not evicted
 */
public record AffectedPod(
        String pod,
        boolean virtualMachine,
        boolean evicted,
        boolean certain,
        @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable String why) {
    public static AffectedPod of(PodView pod, Rollout rollout, boolean certain, Instant now) {
        var why = EvictionBlocker.of(pod, rollout, now)
                .map(EvictionBlocker::why)
                .orElse(pod.terminating() ? "already terminating" : null);
        return new AffectedPod(pod.toString(), pod.use() == PodView.Use.VIRTUAL_MACHINE, why == null, certain, why);
    }

    public AffectedPod heldBy(String cause) {
        return new AffectedPod(pod, virtualMachine, false, certain, cause);
    }

    public String describe() {
        return (virtualMachine ? "the VM in " : "") + pod + (why == null ? "" : " (" + why + ")");
    }
}
