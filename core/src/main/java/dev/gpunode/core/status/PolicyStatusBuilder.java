package dev.gpunode.core.status;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.api.policy.GpuNodePolicyStatus.WaitingNode;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.rollout.RevisionPinning;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A policy's status, from the nodes that it governs or ties for. */
public record PolicyStatusBuilder(GpuNodePolicy policy, FleetSummary roll) {
    /** Waits that are only the effect of something else come last. */
    private static final List<Reason> ROUTINE =
            List.of(Reason.TRANSITIONING, Reason.WAITING_FOR_BUDGET, Reason.WAITING_FOR_AGENT);

    private static final Comparator<Reason> MAX_TELLING = Comparator.<Reason, Boolean>comparing(
                    reason -> !reason.needsAdmin())
            .thenComparing(ROUTINE::indexOf)
            .thenComparing(Reason::toString);

    // SHIM: pass FleetSummary.of(members)
    public PolicyStatusBuilder(GpuNodePolicy policy, List<ManagedNode> members) {
        this(policy, FleetSummary.of(members));
    }

    private record Waiting(ManagedNode member, StatusReason finding) {
        String node() {
            return member.name();
        }

        WaitingNode entry() {
            return new WaitingNode(
                    node(),
                    finding.reason(),
                    member.gpuNode() == null
                            ? null
                            : member.gpuNode().getStatus().since());
        }
    }

    public GpuNodePolicyStatus status(Instant now) {
        return status(null, now);
    }

    private GpuNodePolicyStatus status(@Nullable StatusReason trouble, Instant now) {
        var revision = policy.revision();
        var unmatched = unmatchedDeviceIds();
        var waiting = roll.members().stream()
                .sorted(Comparator.comparing(ManagedNode::name))
                .flatMap(member ->
                        obstacle(member, revision, unmatched).map(finding -> new Waiting(member, finding)).stream())
                .toList();
        long generation = policy.getMetadata().getGeneration();
        var builder = new Conditions(policy.getStatus().conditions(), generation, now);
        var overall = trouble != null ? trouble : overall(revision, unmatched, waiting);
        var templates = WaitingTemplates.of(policy, roll);
        var conditions = new ArrayList<>(builder.from(templates
                .map(note -> StatusReason.of(overall.reason(), overall.message() + " " + note.message()))
                .orElse(overall)));
        conditions.addAll(KubeVirtConditions.ofPolicy(roll.members(), builder));
        templates.ifPresent(note -> conditions.add(builder.one(WaitingTemplates.UP_TO_DATE, false, note)));
        var held = waiting.stream()
                .filter(node -> node.finding.reason() != Reason.TRANSITIONING
                        && !RevisionPinning.hasFailed(node.member, policy))
                .map(Waiting::entry)
                .sorted(Comparator.comparing(WaitingNode::since, Comparator.nullsLast(Instant::compareTo)))
                .toList();
        // Counting a node before its operands are back would cost a write that says nothing new.
        var changing = Set.copyOf(waiting.stream()
                .filter(node -> node.finding.reason() == Reason.TRANSITIONING)
                .map(Waiting::node)
                .toList());
        return new GpuNodePolicyStatus(
                generation,
                revision,
                roll.size(),
                roll.size() - waiting.size(),
                roll.count(member -> member.hasApplied(revision) && !changing.contains(member.name())),
                held.size(),
                failedNodes().size(),
                held.stream().limit(GpuNodePolicyStatus.MAX_LISTED).toList(),
                unmatched,
                builder.withOthers(conditions),
                policy.getStatus().memory());
    }

    private Set<String> failedNodes() {
        var failed = new TreeSet<>(RolloutMemory.failuresOf(policy));
        roll.members().stream()
                .filter(member -> RevisionPinning.hasFailed(member, policy))
                .toList()
                .forEach(member -> failed.add(member.name()));
        return failed;
    }

    /** The failures that no node speaks for any more. */
    private String remembered() {
        var silent = RolloutMemory.failuresOf(policy).stream()
                .filter(name -> roll.members().stream()
                        .noneMatch(member -> member.name().equals(name) && RevisionPinning.hasFailed(member, policy)))
                .toList();
        return silent.isEmpty()
                ? ""
                : " It failed on " + Messages.some(silent)
                        + ", which counts until the hosts' target changes or you run 'kubectl gpunode retry policy/"
                        + policy.name() + "'.";
    }

    /** The status of a policy that cannot go on, whatever its nodes say. */
    public GpuNodePolicyStatus stalledBy(StatusReason trouble, Instant now) {
        return status(trouble, now);
    }

    public static boolean isReady(GpuNodePolicy policy, ManagedNode member) {
        return new PolicyStatusBuilder(policy, List.of(member))
                .obstacle(member, policy.revision(), List.of())
                .isEmpty();
    }

    public static StatusReason noSuchDevice(String policy, List<DeviceId> ids) {
        return StatusReason.of(
                Reason.NO_GPU_MATCHED,
                "No node of policy " + policy + " has a GPU with device id " + Messages.some(ids)
                        + ", so no node was changed." + " Correct spec.gpus; kubectl get gpunodes shows the ids.");
    }

    private StatusReason overall(String revision, List<DeviceId> unmatched, List<Waiting> waiting) {
        var skew = policy.skew();
        if (skew.isPresent() && !policy.leaving()) {
            return skew.get();
        }
        if (roll.members().isEmpty() && !policy.leaving()) {
            return StatusReason.of(
                    Reason.NO_NODE_SELECTED,
                    "No node is governed by this policy. Label one, correct spec.nodeSelector, or look for a policy of higher priority.");
        }
        if (!unmatched.isEmpty()
                && !policy.leaving()
                && roll.members().stream().allMatch(member -> member.report().isPresent() || member.isAgentLost())) {
            var names = roll.members().stream().map(ManagedNode::name).sorted().toList();
            return StatusReason.of(
                    Reason.NO_GPU_MATCHED,
                    noSuchDevice(policy.name(), unmatched).message() + " Nodes: " + Messages.some(names) + ".");
        }
        var count = (roll.size() - waiting.size()) + " of " + Messages.count(roll.size(), "node")
                + " ready at revision " + revision + ".";
        var byReason = waiting.stream()
                .collect(Collectors.groupingBy(
                        node -> node.finding.reason(), () -> new TreeMap<>(MAX_TELLING), Collectors.toList()));
        var details = byReason.entrySet().stream()
                .map(group -> " " + group.getKey() + " on "
                        + Messages.some(
                                group.getValue().stream().map(Waiting::node).toList()) + ": "
                        + Messages.clip(group.getValue().get(0).finding.message(), 700))
                .collect(Collectors.joining());
        if (policy.leaving()) {
            return new PolicyRelease(policy).overall(roll.size(), waiting.size(), details);
        }
        return StatusReason.of(
                byReason.isEmpty() ? Reason.CONVERGED : byReason.firstKey(), count + remembered() + details);
    }

    /** Empty only when the node's own Ready condition and the facts behind it both hold at this revision. */
    private Optional<StatusReason> obstacle(ManagedNode member, String revision, List<DeviceId> unmatched) {
        var skew = member.skew();
        if (skew.isPresent()) {
            return skew;
        }
        if (policy.leaving()) {
            return new PolicyRelease(policy).obstacle(member);
        }
        var conflict = member.selection().conflict(member.name());
        if (conflict.isPresent()) {
            return conflict;
        }
        var gpuNode = member.gpuNode();
        var ready = member.condition(Condition.READY).orElse(null);
        var assigned = member.spec().revision();
        // A held-back node repeats the policy's last verdict. Repeating that in turn would fail the wait for its fix.
        boolean outdated = assigned == null
                ? unmatched.isEmpty() && ready != null && Reason.of(ready.reason()) == Reason.NO_GPU_MATCHED
                : !assigned.equals(revision)
                        && !RevisionPinning.hasFailed(member, policy)
                        && !RevisionPinning.hasLastGood(member, policy);
        boolean current = policy.name().equals(member.spec().policy()) && !outdated;
        if (gpuNode != null
                && ready != null
                && current
                && gpuNode.getMetadata().getGeneration() == ready.observedGeneration()) {
            if (!ready.isTrue() && !isMerelyUnderWay(member, Reason.of(ready.reason()))) {
                return Optional.of(StatusReason.of(Reason.of(ready.reason()), ready.message()));
            }
            if (ready.isTrue()
                    && !member.isInTransition()
                    && member.report()
                            .filter(r -> r.converged() && revision.equals(r.revision()))
                            .isPresent()) {
                return Optional.empty();
            }
        }
        return Optional.of(StatusReason.of(
                Reason.TRANSITIONING, "Node " + member.name() + " is on its way to revision " + revision + "."));
    }

    /** The stages that every change has read alike here, so that they cost the policy no write. A drain's wait is repeated. */
    private static boolean isMerelyUnderWay(ManagedNode member, Reason reason) {
        var grant = member.spec().grant();
        boolean planning = reason == Reason.WAITING_FOR_AGENT
                && member.spec().assignment() != null
                && member.report().isPresent()
                && member.condition(Condition.AGENT_READY)
                        .filter(Condition::isTrue)
                        .isPresent();
        return planning || (reason == Reason.TRANSITIONING && (grant == null || grant.cleared()));
    }

    /** A card that has gone missing still counts, so that its node goes on reporting it. */
    private List<DeviceId> unmatchedDeviceIds() {
        var known = new HashSet<DeviceId>();
        roll.members().stream().flatMap(member -> member.report().stream()).forEach(report -> {
            report.gpus().forEach(gpu -> known.add(gpu.deviceId()));
            if (report.applied() != null) {
                report.applied().cards().forEach(card -> known.add(card.deviceId()));
            }
        });
        return policy.getSpec().target().deviceIds().stream()
                .filter(id -> !known.contains(id))
                .toList();
    }
}
