package dev.gpunode.core.status;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.api.policy.GpuNodePolicyStatus.WaitingNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.policy.PolicySkew;
import dev.gpunode.core.policy.RememberedRollout;
import dev.gpunode.core.rollout.RevisionPinning;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Builds the status of a policy from the nodes that it governs or ties for. */
public record PolicyStatusBuilder(GpuNodePolicy policy, FleetSummary nodes) {
    private static final int MAX_DETAIL_LENGTH = 700;

    /** These waits are usually the effect of another cause. */
    private static final List<Reason> ROUTINE =
            List.of(Reason.TRANSITIONING, Reason.WAITING_FOR_BUDGET, Reason.WAITING_FOR_AGENT);

    /** Reasons that need an admin come first, and routine waits come last. */
    private static final Comparator<Reason> BY_URGENCY = Comparator.comparing((Reason reason) -> !reason.needsAdmin())
            .thenComparing(ROUTINE::indexOf)
            .thenComparing(Reason::toString);

    private record NotReady(ManagedNode node, StatusReason why) {}

    public GpuNodePolicyStatus status(Instant now) {
        return build(null, now);
    }

    /** The status of a policy that cannot make progress, whatever its nodes report. */
    public GpuNodePolicyStatus stalledBy(StatusReason problem, Instant now) {
        return build(problem, now);
    }

    /** Whether the policy counts the node as Ready. */
    public static boolean isReady(GpuNodePolicy policy, ManagedNode node) {
        return obstacle(policy, node, List.of()).isEmpty();
    }

    public static StatusReason noSuchDevice(String policy, List<DeviceId> ids) {
        var message =
                "No node of policy %s has a GPU with device ID %s, so no node was changed. Correct spec.gpus. 'kubectl get gpunodes' shows the IDs."
                        .formatted(policy, Messages.some(ids));
        return StatusReason.of(Reason.NO_GPU_MATCHED, message, Remedy.edit("spec.gpus"));
    }

    private GpuNodePolicyStatus build(@Nullable StatusReason problem, Instant now) {
        var unmatched = unmatchedDeviceIds();
        var notReady = new ArrayList<NotReady>();
        for (var node : nodes.members()) {
            obstacle(policy, node, unmatched).ifPresent(why -> notReady.add(new NotReady(node, why)));
        }
        notReady.sort(Comparator.comparing(entry -> entry.node.name()));

        var changing = new HashSet<String>();
        var waiting = new ArrayList<WaitingNode>();
        for (var entry : notReady) {
            var node = entry.node;
            if (entry.why.reason() == Reason.TRANSITIONING) {
                changing.add(node.name());
            } else if (!RevisionPinning.hasFailed(node, policy)) {
                waiting.add(new WaitingNode(
                        node.name(), entry.why.reason(), node.status().since()));
            }
        }
        waiting.sort(Comparator.comparing(WaitingNode::since, Comparator.nullsLast(Instant::compareTo)));
        var failed = new HashSet<>(RememberedRollout.failuresOf(policy));
        failed.addAll(reportingFailure());
        return new GpuNodePolicyStatus(
                policy.getMetadata().getGeneration(),
                policy.revision(),
                nodes.size(),
                nodes.size() - notReady.size(),
                // Counting a node before its operands are back would cost a write that says nothing new.
                nodes.count(node -> node.hasApplied(policy.revision()) && !changing.contains(node.name())),
                waiting.size(),
                failed.size(),
                waiting.stream().limit(GpuNodePolicyStatus.MAX_LISTED).toList(),
                unmatched,
                conditions(problem != null ? problem : overall(unmatched, notReady), now),
                policy.getStatus().memory(),
                policy.getStatus().configMaps());
    }

    private List<Condition> conditions(StatusReason overall, Instant now) {
        var builder = new Conditions(
                policy.getStatus().conditions(), policy.getMetadata().getGeneration(), now);
        var templates = WaitingTemplates.of(policy, nodes);
        var message =
                overall.message() + templates.map(note -> " " + note.message()).orElse("");
        var conditions = new ArrayList<>(builder.from(StatusReason.of(overall.reason(), message)));
        conditions.addAll(builder.of(KubeVirtConditions.ofPolicy(nodes.members())));
        templates.ifPresent(note -> conditions.add(builder.one(WaitingTemplates.UP_TO_DATE, false, note)));
        return builder.withOthers(conditions);
    }

    /** The reason of the Ready condition. */
    private StatusReason overall(List<DeviceId> unmatched, List<NotReady> notReady) {
        var byReason = new TreeMap<Reason, List<NotReady>>(BY_URGENCY);
        notReady.forEach(entry -> byReason.computeIfAbsent(entry.why.reason(), reason -> new ArrayList<>())
                .add(entry));
        var details =
                byReason.values().stream().map(PolicyStatusBuilder::describe).collect(Collectors.joining());
        if (policy.leaving()) {
            return new PolicyRelease(policy).overall(nodes.size(), notReady.size(), details);
        }
        var unusable = PolicySkew.of(policy).or(() -> ConfigMapDigest.problemOf(policy));
        if (unusable.isPresent()) {
            return unusable.get();
        }
        var members = nodes.members();
        if (members.isEmpty()) {
            return StatusReason.of(
                    Reason.NO_NODE_SELECTED,
                    "This policy governs no node. Label a node, correct spec.nodeSelector, or look for a policy of higher priority.");
        }
        if (!unmatched.isEmpty()
                && members.stream().allMatch(node -> node.report().isPresent() || node.isAgentLost())) {
            var names = Messages.some(
                    members.stream().map(ManagedNode::name).sorted().toList());
            var message = noSuchDevice(policy.name(), unmatched).message();
            return StatusReason.of(Reason.NO_GPU_MATCHED, message + " Nodes: " + names + ".");
        }
        var count = "%d of %s ready at revision %s."
                .formatted(nodes.size() - notReady.size(), Messages.count(nodes.size(), "node"), policy.revision());
        if (nodes.breakerOf(policy).isOpen()) {
            var halted = HealthBreaker.halted(count + " ", policy);
            return StatusReason.of(halted.reason(), halted.message() + rememberedFailures() + details);
        }
        var reason = byReason.isEmpty() ? Reason.CONVERGED : byReason.firstKey();
        return StatusReason.of(reason, count + rememberedFailures() + details);
    }

    /** Names the nodes that share a reason, and quotes the first of them. */
    private static String describe(List<NotReady> group) {
        var first = group.get(0).why;
        var names = Messages.some(group.stream().map(entry -> entry.node.name()).toList());
        return " " + first.reason() + " on " + names + ": " + Messages.clip(first.message(), MAX_DETAIL_LENGTH);
    }

    /** Describes the failures that no node reports any more. */
    private String rememberedFailures() {
        var names = new ArrayList<>(RememberedRollout.failuresOf(policy));
        names.removeAll(reportingFailure());
        return names.isEmpty()
                ? ""
                : " It failed on %s. That counts until you change what the policy asks of the hosts, or run 'kubectl gpunode retry policy/%s'."
                        .formatted(Messages.some(names), policy.name());
    }

    private List<String> reportingFailure() {
        var failed = nodes.members().stream().filter(node -> RevisionPinning.hasFailed(node, policy));
        return failed.map(ManagedNode::name).toList();
    }

    /** Empty only if the node's Ready condition is True and current, and the agent's report confirms it for this revision. */
    private static Optional<StatusReason> obstacle(GpuNodePolicy policy, ManagedNode node, List<DeviceId> unmatched) {
        if (node.skew().isPresent()) {
            return node.skew();
        }
        if (policy.leaving()) {
            return new PolicyRelease(policy).obstacle(node);
        }
        var conflict = node.selection().conflict(node.name());
        if (conflict.isPresent()) {
            return conflict;
        }
        // An unassigned node repeats the policy's own problem, which is outdated once that is corrected.
        boolean corrected = node.spec().assignment() == null
                && ((unmatched.isEmpty() && node.hasReason(Condition.READY, Reason.NO_GPU_MATCHED))
                        || (policy.isResolved() && node.hasReason(Condition.READY, Reason.OPERAND_REJECTED)));
        var ready = corrected ? null : ReadyConditions.current(node, policy).orElse(null);
        var revision = policy.revision();
        if (ready != null && !ready.isTrue() && !isRoutineStage(node, Reason.of(ready.reason()))) {
            return node.failing(Condition.READY);
        }
        if (ready != null
                && ready.isTrue()
                && !node.isInTransition()
                && node.reports(report -> report.converged() && revision.equals(report.revision()))) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(
                Reason.TRANSITIONING, "Node " + node.name() + " is changing to revision " + revision + "."));
    }

    /** The stages that every change has share one message, so that they cost the policy no write. A drain keeps its own message. */
    private static boolean isRoutineStage(ManagedNode node, Reason reason) {
        var grant = node.spec().grant();
        return switch (reason) {
            case WAITING_FOR_AGENT ->
                node.spec().assignment() != null && node.report().isPresent() && node.isAgentReady();
            case TRANSITIONING -> grant == null || grant.cleared();
            default -> false;
        };
    }

    /** A missing GPU still counts as a match, so that its node keeps reporting it. */
    private List<DeviceId> unmatchedDeviceIds() {
        var unmatched = new ArrayList<>(policy.getSpec().target().deviceIds());
        for (var node : nodes.members()) {
            node.report().ifPresent(report -> report.gpus().forEach(gpu -> unmatched.remove(gpu.deviceId())));
            node.applied().ifPresent(applied -> applied.cards().forEach(card -> unmatched.remove(card.deviceId())));
        }
        return unmatched;
    }
}
