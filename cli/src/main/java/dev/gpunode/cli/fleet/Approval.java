package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What {@code approve} does. An approval names its revision, so it never covers a later edit. */
public record Approval(String policy, String revision, Outcome outcome, String message) implements CommandResult {

    public enum Outcome {
        @JsonProperty("Approved")
        APPROVED,
        @JsonProperty("Unchanged")
        UNCHANGED,
        @JsonProperty("Refused")
        REFUSED
    }

    public static Approval of(ClusterSnapshot fleet, GpuNodePolicy policy, @Nullable String reviewed) {
        var name = policy.name();
        var rollout = policy.getSpec().rollout();
        // The operator's hash counts: it may be of a later release, which knows more fields.
        var revision = Optional.ofNullable(policy.getStatus().revision())
                .filter(published -> ClusterSnapshot.isObserved(policy))
                .orElseGet(policy::revision);
        if (reviewed != null && !reviewed.equals(revision)) {
            return new Approval(
                    name,
                    revision,
                    Outcome.REFUSED,
                    "Policy " + name + " is at revision " + revision + ", not " + reviewed
                            + ", so nothing was approved." + " Review it with: kubectl get gnp " + name
                            + " -o yaml | kubectl gpunode plan -f -");
        }
        if (rollout.approval() == Rollout.Approval.AUTOMATIC) {
            return new Approval(
                    name,
                    revision,
                    Outcome.UNCHANGED,
                    "Policy " + name + " needs no approval: its spec.rollout.approval is Automatic.");
        }
        if (revision.equals(rollout.approvedRevision())) {
            return new Approval(
                    name,
                    revision,
                    Outcome.UNCHANGED,
                    "Revision " + revision + " of policy " + name + " is approved already.");
        }
        var behind = fleet.membersOf(policy).stream()
                .filter(member -> !member.hasApplied(revision))
                .map(ManagedNode::name)
                .toList();
        return new Approval(
                name,
                revision,
                Outcome.APPROVED,
                "Approved revision " + revision + " of policy " + name
                        + (behind.isEmpty() ? "." : ", for " + Messages.some(behind) + "."));
    }

    public String patch() {
        return Serializer.tree(Map.of("spec", Map.of("rollout", Map.of("approvedRevision", revision))))
                .toString();
    }

    @Override
    public TextBuilder page(Instant now) {
        return new TextBuilder().prose("", message);
    }
}
