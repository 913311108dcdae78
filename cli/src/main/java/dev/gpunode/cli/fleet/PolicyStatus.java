package dev.gpunode.cli.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import org.jspecify.annotations.Nullable;

/** One policy's rollout. Until the operator has seen an edit, the policy is not ready, whatever it last said. */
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
        var ready = Condition.find(status.conditions(), Condition.READY).filter(found -> ClusterSnapshot.isObserved(policy));
        return new PolicyStatus(
                policy.name(),
                status.revision(),
                ready.filter(Condition::isTrue).isPresent(),
                ready.map(condition -> Reason.of(condition.reason())).orElse(Reason.UNKNOWN),
                ready.map(Condition::message)
                        .orElse("The operator has not seen the last edit of policy " + policy.name() + "."),
                status.nodes(),
                status.readyNodes(),
                status.updatedNodes(),
                status.waitingNodes(),
                status.failedNodes());
    }

    String progress() {
        return readyNodes + "/" + nodes;
    }
}
