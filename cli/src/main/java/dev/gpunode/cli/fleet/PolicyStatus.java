package dev.gpunode.cli.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.status.ReadyConditions;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The rollout of one policy. After an edit, the policy is not ready until the operator has seen that edit. */
public record PolicyStatus(
        String name,
        @Nullable String revision,
        boolean ready,
        Reason reason,
        String message,
        int nodes,
        int readyNodes,
        int updatedNodes,
        int waitingNodes,
        int failedNodes) {

    static PolicyStatus of(GpuNodePolicy policy) {
        var status = policy.getStatus();
        var ready = Condition.find(status.conditions(), Condition.READY)
                .filter(found -> ReadyConditions.isObserved(policy));
        var unseen = "The operator has not seen the last edit of policy " + policy.name() + ".";
        return new PolicyStatus(
                policy.name(),
                status.revision(),
                ReadyConditions.isReady(policy),
                ready.map(condition -> Reason.of(condition.reason())).orElse(Reason.UNKNOWN),
                ready.map(Condition::message).orElse(unseen),
                status.nodes(),
                status.readyNodes(),
                status.updatedNodes(),
                status.waitingNodes(),
                status.failedNodes());
    }

    Row row() {
        return Row.of(name, revision, readyNodes + "/" + nodes, updatedNodes, waitingNodes, failedNodes, reason);
    }

    StyledText summary() {
        var failures = failedNodes == 0 ? "" : ", " + failedNodes + " failed";
        var text = readyNodes + "/" + nodes + " ready at revision " + Objects.toString(revision, "-") + failures;
        return StyledText.of(ready ? Reason.CONVERGED : Reason.TRANSITIONING, text);
    }
}
