package dev.gpunode.cli.preview;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.cli.fleet.AffectedPods;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.WorkloadText;
import dev.gpunode.cli.preview.NodePreview.Outcome;
import dev.gpunode.core.agent.DryRun;
import dev.gpunode.core.agent.HostSnapshot;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The fleet as it would be once some policies were applied.
 *
 * @param proposed their names
 */
public record PreviewBuilder(ClusterSnapshot before, ClusterSnapshot after, List<String> proposed, Instant now) {

    public static PreviewBuilder of(ClusterSnapshot fleet, List<GpuNodePolicy> applied, Instant now) {
        var policies = new TreeMap<String, GpuNodePolicy>();
        fleet.policies().forEach(policy -> policies.put(policy.name(), policy));
        applied.forEach(policy -> policies.put(policy.name(), policy));
        var after = ClusterSnapshot.of(
                policies.values(),
                fleet.members().stream().map(ManagedNode::node).toList(),
                fleet.members().stream()
                        .flatMap(member -> Stream.ofNullable(member.gpuNode()))
                        .toList());
        // Selection and the gate read a policy's status, which the operator would write first.
        applied.forEach(policy -> fleet.policy(policy.name())
                .ifPresent(old ->
                        policy.setStatus(policy.getStatus().with(old.getStatus().memory()))));
        applied.forEach(
                policy -> policy.setStatus(new PolicyStatusBuilder(policy, after.membersOf(policy)).status(now)));
        return new PreviewBuilder(
                fleet, after, applied.stream().map(GpuNodePolicy::name).sorted().toList(), now);
    }

    /** The nodes that the policies would govern, tie for, or let go. */
    public List<ManagedNode> affected() {
        var governed = before.members().stream()
                .filter(this::isProposedFor)
                .map(ManagedNode::name)
                .collect(Collectors.toSet());
        return after.members().stream()
                .filter(member -> isProposedFor(member) || governed.contains(member.name()))
                .toList();
    }

    private boolean isProposedFor(ManagedNode member) {
        return member.selection().winners().stream().anyMatch(policy -> proposed.contains(policy.name()));
    }

    /** The pods are those of the {@link #affected} nodes. */
    public Preview preview(Map<String, List<PodView>> pods) {
        var nodes = affected().stream()
                .map(member -> preview(member, pods.getOrDefault(member.name(), List.of())))
                .toList();
        var policies = proposed.stream()
                .flatMap(name -> after.policy(name).stream())
                .map(policy -> summary(policy, nodes))
                .toList();
        return Preview.of(policies, nodes);
    }

    private Preview.Policy summary(GpuNodePolicy policy, List<NodePreview> nodes) {
        var members = after.membersOf(policy);
        var changing = nodes.stream()
                .filter(node -> policy.name().equals(node.policy()) && node.outcome() == Outcome.CHANGE)
                .map(NodePreview::node)
                .collect(Collectors.toSet());
        var selected = after.members().stream()
                .filter(member ->
                        policy.getSpec().nodeSelector().selects(member.node().labels()));
        return new Preview.Policy(
                policy.name(),
                policy.getSpec().revision(),
                before.policy(policy.name())
                        .map(old -> old.getSpec().revision())
                        .orElse(null),
                members.size(),
                policy.getSpec().rollout().maxUnavailable().outOf(members.size()),
                members.stream()
                        .filter(member -> member.isDown() && !changing.contains(member.name()))
                        .map(ManagedNode::name)
                        .toList(),
                selected.filter(member -> !member.selection().includes(policy))
                        .map(ManagedNode::name)
                        .toList(),
                before.policy(policy.name())
                        .map(old -> FieldDisruptions.between(old.getSpec(), policy.getSpec()))
                        .orElse(List.of()));
    }

    private NodePreview preview(ManagedNode member, List<PodView> pods) {
        var skew = member.skew();
        if (skew.isPresent()) {
            return NodePreview.without(
                    member,
                    member.spec().policy(),
                    Outcome.UNKNOWN,
                    List.of(),
                    List.of(
                            skew.get().message()
                                    + " If the cluster runs a later release than this plugin, use the plugin of that release."));
        }
        var conflict = member.selection().conflict(member.name());
        var policy = member.selection().policy().orElse(null);
        if (policy == null) {
            return conflict.isPresent()
                    ? NodePreview.without(member, null, Outcome.BLOCKED, List.of(conflict.get()), List.of())
                    : NodePreview.without(
                            member, null, Outcome.UNCHANGED, List.of(), List.of("No policy would select it any more."));
        }
        var unknown = whyUnknown(member);
        if (unknown.isPresent()) {
            return NodePreview.without(member, policy.name(), Outcome.UNKNOWN, List.of(), List.of(unknown.get()));
        }
        var assignment = member.selection().assignment().orElse(null);
        if (assignment == null) {
            var absent = PolicyStatusBuilder.noSuchDevice(
                    policy.name(), policy.getStatus().unmatchedDeviceIds());
            return NodePreview.without(member, policy.name(), Outcome.BLOCKED, List.of(absent), List.of());
        }
        var report = member.report().orElseThrow();
        var survey = HostSnapshot.read(report.survey()).readable().orElseThrow();
        var forecast = DryRun.of(assignment, member.node(), pods, report, survey, now);
        return preview(member, policy, forecast, pods, doubts(member, assignment))
                .withWarnings(DryRun.warnings(assignment, member.node(), report, survey));
    }

    private NodePreview preview(
            ManagedNode member, GpuNodePolicy policy, DryRun forecast, List<PodView> pods, List<String> notes) {
        if (forecast instanceof DryRun.Change change) {
            return change(member, policy, change, pods, notes);
        }
        return forecast instanceof DryRun.Blocked blocked
                ? NodePreview.without(member, policy.name(), Outcome.BLOCKED, blocked.blockers(), notes)
                : NodePreview.without(member, policy.name(), Outcome.UNCHANGED, List.of(), notes);
    }

    private static Optional<String> whyUnknown(ManagedNode member) {
        var report = member.report()
                .filter(found -> found.bootId().equals(member.node().bootId()))
                .orElse(null);
        var name = member.name();
        if (member.gpuNode() == null) {
            return Optional.of(
                    "No agent runs there yet. This starts one, and changes nothing on the host: kubectl label node "
                            + name + " nvidia.com/gpu.present=true");
        }
        if (member.node().hasJournal()) {
            return Optional.of("It is in a transition, which ends first. Preview it again then.");
        }
        var survey = HostSnapshot.read(report == null ? null : report.survey());
        if (survey instanceof Stored.Unreadable<HostSnapshot> bad) {
            return Optional.of(
                    "Its agent's survey " + bad.problem() + ". Use the plugin of the release that the cluster runs.");
        }
        return survey.exists()
                ? Optional.empty()
                : Optional.of("Its agent has not surveyed the host. See: kubectl gpunode why " + name);
    }

    private static List<String> doubts(ManagedNode member, Assignment assignment) {
        var notes = new ArrayList<String>();
        if (member.condition(Condition.AGENT_READY).filter(Condition::isTrue).isEmpty()) {
            notes.add(
                    "Its agent is not ready, so this rests on an old survey, and nothing happens until the agent is back.");
        }
        var surveyed = Optional.ofNullable(member.spec().assignment())
                .or(() -> member.report().map(AgentReport::applied).map(ResolvedTarget::assignment))
                .map(current -> current.target().software().hostPaths())
                .orElse(HostPaths.DEFAULTS);
        if (!surveyed.equals(assignment.target().software().hostPaths())) {
            notes.add(
                    "The host was surveyed under other hostPaths, so its driver and container runtime may be found differently.");
        }
        return notes;
    }

    /** Only the agent can tell whether a VM's host device with an admin's own name is a GPU. */
    private static boolean isInDoubt(PodView pod) {
        return pod.use() == PodView.Use.VIRTUAL_MACHINE
                && !pod.requests().isEmpty()
                && !pod.requests().namesGpu();
    }

    private NodePreview change(
            ManagedNode member, GpuNodePolicy policy, DryRun.Change change, List<PodView> pods, List<String> doubts) {
        var report = member.report().orElseThrow();
        var request = change.request();
        var rollout = policy.getSpec().rollout();
        boolean whole = request.gpus().size() == report.gpus().size()
                && report.gpus().stream().allMatch(gpu -> gpu.vgpu() == null);
        var leavers = AffectedPods.of(member, request, pods, pod -> whole && !isInDoubt(pod), now);
        // kubectl apply keeps an approval that the file does not mention.
        boolean approved = rollout.approvedRevision() == null
                && before.policy(policy.name())
                        .map(old -> old.getSpec().rollout().approvedRevision())
                        .equals(Optional.of(request.revision()));
        var gate = RolloutGate.asPublished(policy).obstacles(member.node(), now).stream()
                .filter(wait -> !(approved && wait.reason() == Reason.AWAITING_APPROVAL));
        var notes = new ArrayList<>(doubts);
        if (change.target().uses(Workload.VGPU) && report.gpus().stream().allMatch(gpu -> gpu.vgpu() == null)) {
            notes.add("Whether the GPUs offer these vGPU types shows only once the vGPU manager runs.");
        }
        return new NodePreview(
                member.name(),
                policy.name(),
                Outcome.CHANGE,
                moves(report, change.target()),
                images(report, change.target()),
                change.target().describeStack().orElse(null),
                change.steps().stream().flatMap(PreviewBuilder::lines).toList(),
                request.gpus(),
                leavers,
                change.paused(),
                change.firstSetUp() && change.waits().isEmpty(),
                Stream.concat(change.waits().stream(), gate).toList(),
                List.of(),
                List.of(),
                notes);
    }

    /** A line for each image. */
    private static Stream<String> lines(Step step) {
        return step instanceof Step.Deploy deploy
                ? deploy.operands().stream().map(operand -> new Step.Deploy(List.of(operand)).describe())
                : Stream.of(step.describe());
    }

    private static List<NodePreview.Image> images(AgentReport report, ResolvedTarget target) {
        return Operand.allOf(report.applied()).stream()
                .flatMap(old -> Operand.find(Operand.allOf(target), old.kind()).stream()
                        .map(next -> new NodePreview.Image(old.kind(), old.image(), next.image())))
                .filter(image -> !image.from().equals(image.to()))
                .toList();
    }

    private static List<NodePreview.Gpu> moves(AgentReport report, ResolvedTarget target) {
        var earlier = Stream.ofNullable(report.applied())
                .flatMap(applied -> applied.cards().stream())
                .collect(Collectors.toMap(ResolvedTarget.Card::address, WorkloadText::of));
        return target.cards().stream()
                .map(card -> new NodePreview.Gpu(card.address(), earlier.get(card.address()), WorkloadText.of(card)))
                .filter(gpu -> !gpu.to().equals(gpu.from()))
                .toList();
    }
}
