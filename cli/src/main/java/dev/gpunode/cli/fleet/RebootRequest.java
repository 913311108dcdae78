package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What {@code reboot} does about one node.
 *
 * @param note why the node is refused or unchanged
 * @param waits what the reboot waits for, apart from the budget and the pods
 * @param pods the pods that must leave the node. It is null if they are not known
 */
public record RebootRequest(
        String node,
        Outcome outcome,
        @Nullable String note,
        List<StatusReason> waits,
        @Nullable List<AffectedPod> pods) {
    public enum Outcome {
        @JsonProperty("Requested")
        REQUESTED,
        @JsonProperty("Withdrawn")
        WITHDRAWN,
        @JsonProperty("Unchanged")
        UNCHANGED,
        @JsonProperty("Refused")
        REFUSED
    }

    public static RebootRequest of(ManagedNode node, @Nullable List<PodView> pods, Instant now) {
        var refusal = refusal(node);
        if (refusal.isPresent()) {
            return only(node, Outcome.REFUSED, "Node " + node.name() + " cannot be rebooted, because " + refusal.get());
        }
        if (hasBegun(node)) {
            return only(node, Outcome.UNCHANGED, "Node " + node.name() + " is being rebooted already.");
        }
        boolean stands = hasStandingRequest(node);
        return new RebootRequest(
                node.name(),
                stands ? Outcome.UNCHANGED : Outcome.REQUESTED,
                stands ? "A reboot of node " + node.name() + " has been requested already." : null,
                waits(node, now),
                pods == null ? null : AffectedPod.forReboot(node, pods, now));
    }

    public static RebootRequest withdrawn(ManagedNode node) {
        if (hasBegun(node)) {
            return only(
                    node,
                    Outcome.REFUSED,
                    "The reboot of node " + node.name() + " has begun, so it cannot be withdrawn.");
        }
        return node.node().rebootRequest().isPresent()
                ? new RebootRequest(node.name(), Outcome.WITHDRAWN, null, List.of(), null)
                : only(node, Outcome.UNCHANGED, "No reboot of node " + node.name() + " has been requested.");
    }

    private static RebootRequest only(ManagedNode node, Outcome outcome, String note) {
        return new RebootRequest(node.name(), outcome, note, List.of(), null);
    }

    public boolean changesNode() {
        return outcome == Outcome.REQUESTED || outcome == Outcome.WITHDRAWN;
    }

    private static boolean hasBegun(ManagedNode node) {
        return node.node()
                .journal()
                .readable()
                .filter(journal -> node.node().bootId().equals(journal.rebootFrom()))
                .isPresent();
    }

    /** The agent tries each value of the annotation once, so a request that has failed needs a new one. */
    private static boolean hasStandingRequest(ManagedNode node) {
        var attempts = node.health().map(HealthReport::repairs).orElse(List.of());
        return node.node()
                .rebootRequest()
                .filter(value -> attempts.stream().noneMatch(it -> it.hasEnded() && value.equals(it.request())))
                .isPresent();
    }

    /** Says why the request could not be granted. Such a request is not stored, because it could cause a reboot later, when nobody expects one. */
    private static Optional<String> refusal(ManagedNode node) {
        var why = " See: kubectl gpunode why " + node.name();
        if (Boolean.TRUE.equals(node.spec().uninstalling())) {
            return Optional.of("gpunode is being uninstalled.");
        }
        if (node.isRestored()) {
            return Optional.of("gpunode has restored it, and changes it no more. Drain and reboot it yourself.");
        }
        if (node.report().isEmpty() || node.node().bootId().isEmpty()) {
            return Optional.of("its agent or its kubelet has not reported yet." + why);
        }
        if (node.health().isEmpty()) {
            return Optional.of("its agent is of an earlier release. Finish the upgrade of gpunode first.");
        }
        var frozen = node.skew().or(() -> node.selection().conflict(node.name()));
        if (frozen.isPresent()) {
            return Optional.of("nothing changes on a node that has the reason "
                    + frozen.get().reason() + "." + why);
        }
        if (node.policy().isEmpty()) {
            return node.applied().filter(target -> !target.cards().isEmpty()).isPresent()
                    ? Optional.empty()
                    : Optional.of(
                            "no policy has ever configured it, so it has no budget and no rules for evictions. Select it with a policy, or drain and reboot it yourself.");
        }
        return node.spec().assignment() == null && node.applied().isEmpty()
                ? Optional.of("its policy has not assigned it a revision." + why)
                : Optional.empty();
    }

    private static List<StatusReason> waits(ManagedNode managed, Instant now) {
        var node = managed.node();
        var waits = new ArrayList<StatusReason>();
        managed.failing(Condition.AGENT_READY).ifPresent(waits::add);
        if (node.hasJournal() && !managed.reports(report -> report.hasBlocker(Reason.REBOOT_REQUIRED))) {
            waits.add(
                    StatusReason.of(Reason.TRANSITIONING, "Node " + node.name() + " ends its open transition first."));
        }
        Diagnosis.foreignPause(node).ifPresent(waits::add);
        var policy = managed.policy().orElse(null);
        if (policy != null) {
            // A halt and a missing approval hold back only a revision.
            RolloutGate.asPublished(policy).obstacles(node, now).stream()
                    .filter(it -> it.reason() == Reason.SUSPENDED || it.reason() == Reason.OUTSIDE_WINDOW)
                    .forEach(waits::add);
        } else if (node.isHeld()) {
            waits.add(RolloutGate.onHold(node));
        }
        return waits;
    }

    void describe(TextBuilder text) {
        if (note != null) {
            text.sentences("", note);
        } else if (outcome == Outcome.WITHDRAWN) {
            text.line("Withdraws the request to reboot node ", StyledText.bold(node), ".");
        } else {
            text.line("Requests a reboot of node ", StyledText.bold(node), ".");
        }
        waits.forEach(wait -> text.line("  Waits   ", wait.reason(), ": ", wait.message()));
        if (pods != null) {
            pods.forEach(pod -> text.line("  " + pod.line(pods)));
            if (pods.isEmpty()) {
                text.line("  Evicts  nothing");
            }
        }
    }
}
