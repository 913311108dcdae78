package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.status.ReadyConditions;
import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The result of {@code approve}. An approval names its revision, so it never covers a later edit. */
public record Approval(String policy, String revision, Outcome outcome, String message) implements CommandResult {
    public enum Outcome {
        @JsonProperty("Approved")
        APPROVED,
        @JsonProperty("Unchanged")
        UNCHANGED,
        @JsonProperty("Refused")
        REFUSED
    }

    public static Approval of(ClusterSnapshot cluster, GpuNodePolicy policy, @Nullable String reviewed) {
        var name = policy.name();
        var rollout = policy.getSpec().rollout();
        // Prefer the operator's hash. The operator may be of a later release, which knows more fields.
        var published = ReadyConditions.isObserved(policy) ? policy.getStatus().revision() : null;
        var revision = published == null ? policy.revision() : published;
        var outcome = Outcome.UNCHANGED;
        String message;
        if (reviewed != null && !reviewed.equals(revision)) {
            outcome = Outcome.REFUSED;
            message = "Policy " + name + " is at revision " + revision + ", not " + reviewed
                    + ", so nothing was approved. Review it with: kubectl get gnp " + name
                    + " -o yaml | kubectl gpunode plan -f -";
        } else if (rollout.approval() == Rollout.Approval.AUTOMATIC) {
            message = "Policy " + name + " needs no approval, because its spec.rollout.approval is Automatic.";
        } else if (revision.equals(rollout.approvedRevision())) {
            message = "Revision " + revision + " of policy " + name + " is already approved.";
        } else {
            outcome = Outcome.APPROVED;
            var outdated = cluster.nodeNames(policy, node -> !node.hasApplied(revision));
            message = "Approved revision " + revision + " of policy " + name
                    + (outdated.isEmpty() ? "." : ", for " + Messages.some(outdated) + ".");
        }
        return new Approval(name, revision, outcome, message);
    }

    public Map<String, ?> patch() {
        return Map.of("spec", Map.of("rollout", Map.of("approvedRevision", revision)));
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        text.sentences("", message);
    }
}
