package dev.gpunode.core.node;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.rollout.RolloutGate;
import java.util.Optional;
import java.util.Set;

/** What a node says that has its policy's last good revision, and not the current one. */
final class LastGoodNote {

    private static final Set<Reason> CLOSURES =
            Set.of(Reason.ROLLOUT_HALTED, Reason.SUSPENDED, Reason.AWAITING_APPROVAL);

    private LastGoodNote() {}

    /** The note comes first, as a message may end in a command. */
    static StatusReason added(StatusReason finding, ManagedNode member) {
        var policy = member.selection().policy().orElse(null);
        var good = policy == null ? null : RolloutMemory.lastGoodOf(policy).orElse(null);
        if (policy == null || good == null || good.equals(policy.revision())) {
            return finding;
        }
        if (RevisionPinning.hasLastGood(member, policy)) {
            return StatusReason.of(
                    finding.reason(),
                    "Node " + member.name() + " gets the last good revision, " + good + ", as revision "
                            + policy.revision() + " may not start. " + finding.message());
        }
        return CLOSURES.contains(finding.reason()) && member.hasApplied(good)
                ? StatusReason.of(
                        finding.reason(),
                        "Node " + member.name() + " runs the last good revision, " + good + ". " + finding.message())
                : finding;
    }

    /** A new node whose GPUs are in use would be disrupted twice, so it gets no grant for the last good revision. */
    static Optional<StatusReason> waitOf(ManagedNode member) {
        return member.selection()
                .policy()
                .filter(policy -> member.request().isPresent() && RevisionPinning.hasLastGood(member, policy))
                .flatMap(policy -> RolloutGate.asPublished(policy).closedTo(member.node()));
    }
}
