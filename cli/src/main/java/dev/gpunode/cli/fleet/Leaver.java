package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.core.node.Hold;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * A pod or VM that has to leave, judged as the operator judges it.
 *
 * @param certain false where it stays if the kubelet has given it only other GPUs
 * @param why why it is not evicted
 */
public record Leaver(
        String pod,
        boolean virtualMachine,
        boolean evicted,
        boolean certain,
        @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable String why) {
    public static Leaver of(PodFacts pod, Rollout rollout, boolean certain, Instant now) {
        var why = Hold.of(pod, rollout, now).map(Hold::why).orElse(pod.terminating() ? "already terminating" : null);
        return new Leaver(pod.toString(), pod.use() == PodFacts.Use.VIRTUAL_MACHINE, why == null, certain, why);
    }

    public Leaver heldBy(String cause) {
        return new Leaver(pod, virtualMachine, false, certain, cause);
    }

    public String describe() {
        return (virtualMachine ? "the VM in " : "") + pod + (why == null ? "" : " (" + why + ")");
    }
}
