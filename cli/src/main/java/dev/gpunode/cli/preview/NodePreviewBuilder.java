package dev.gpunode.cli.preview;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.cli.fleet.AffectedPod;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.WorkloadText;
import dev.gpunode.cli.preview.NodePreview.Outcome;
import dev.gpunode.core.agent.DryRun;
import dev.gpunode.core.agent.HostSnapshot;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.SharingConfig;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.policy.StackDescription;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Previews one node, by running the agent's planner on the host survey in the node's report.
 *
 * @param managed the node, as the proposed policies would select it
 * @param before the cluster as it is now
 */
record NodePreviewBuilder(
        ManagedNode managed, List<PodView> pods, ClusterSnapshot before, AllocationSwitch allocation, Instant now) {

    NodePreview build() {
        var skew = managed.skew();
        if (skew.isPresent()) {
            return unknown(skew.get().message()
                    + " If the cluster runs a later release than this plugin, upgrade the plugin.");
        }
        var conflict = managed.selection().conflict(managed.name());
        var policy = managed.policy().orElse(null);
        if (policy == null) {
            var notes = conflict.isPresent() ? List.<String>of() : List.of("No policy would select it any more.");
            return noChange(conflict.stream().toList(), List.of(), notes);
        }
        var unusable = ConfigMapDigest.problemOf(policy);
        if (unusable.isPresent()) {
            return noChange(List.of(unusable.get()), List.of(), List.of());
        }
        if (managed.gpuNode() == null) {
            return unknown("No agent runs there yet. This command starts one, and does not change the host:"
                    + " kubectl label node " + managed.name() + " nvidia.com/gpu.present=true");
        }
        var node = managed.node();
        if (node.hasJournal()) {
            return unknown("The node is in a transition. Preview it again when the transition has ended.");
        }
        var ofThisBoot = managed.report().filter(found -> found.bootId().equals(node.bootId()));
        var report = ofThisBoot.orElse(null);
        var stored = HostSnapshot.read(report == null ? null : report.survey());
        if (stored instanceof Stored.Unreadable<HostSnapshot> unreadable) {
            return unknown("Its agent's survey " + unreadable.problem() + ". Use the plugin of the cluster's release.");
        }
        var survey = stored.readable().orElse(null);
        if (report == null || survey == null) {
            return unknown("Its agent has not surveyed the host. See: kubectl gpunode why " + node.name());
        }
        var assignment = managed.selection().assignment().orElse(null);
        if (assignment == null) {
            var noMatch = PolicyStatusBuilder.noSuchDevice(
                    policy.name(), policy.getStatus().unmatchedDeviceIds());
            return noChange(List.of(noMatch), List.of(), List.of());
        }
        var warnings = DryRun.warnings(assignment, node, report, survey);
        var health = new HealthNotes(managed, policy);
        var notes = new ArrayList<>(caveats(assignment));
        notes.addAll(health.ofFaults());
        var result = DryRun.of(assignment, node.with(allocation.poolOf(managed)), pods, report, survey, now);
        if (result instanceof DryRun.Change change) {
            return change(policy, report, change, warnings, notes);
        }
        var blockers = result instanceof DryRun.Blocked blocked ? blocked.blockers() : List.<StatusReason>of();
        notes.addAll(health.ofBlockers(blockers));
        return noChange(blockers, warnings, notes);
    }

    private List<String> caveats(Assignment assignment) {
        var notes = new ArrayList<String>();
        if (!managed.isAgentReady()) {
            notes.add(
                    "Its agent is not ready, so this preview uses an old survey. Nothing changes until the agent is back.");
        }
        var applied = managed.applied().map(ResolvedTarget::assignment);
        var current = Optional.ofNullable(managed.spec().assignment()).or(() -> applied);
        var surveyedPaths = current.map(it -> it.software().hostPaths()).orElse(HostPaths.DEFAULTS);
        if (!surveyedPaths.equals(assignment.software().hostPaths())) {
            notes.add("The survey used other hostPaths, so the agent may find another driver or container runtime.");
        }
        return notes;
    }

    private NodePreview change(
            GpuNodePolicy policy,
            AgentReport report,
            DryRun.Change change,
            List<StatusReason> warnings,
            List<String> caveats) {
        var request = change.request();
        var target = change.target();
        boolean noVgpuManager = report.gpus().stream().allMatch(gpu -> gpu.vgpu() == null);
        boolean wholeNode =
                noVgpuManager && request.gpus().size() == report.gpus().size();

        var notes = new ArrayList<>(caveats);
        if (request.gpus().isEmpty() && !SharingConfig.of(report.applied()).equals(SharingConfig.of(target))) {
            notes.add(
                    "Pods are evicted if their GPU stops being shared, their resource gets another name, or they hold more replicas than remain. Only the agent sees which replicas they hold.");
        }
        if (noVgpuManager && target.uses(Workload.VGPU)) {
            notes.add("The vGPU types can be validated only after the vGPU manager has started.");
        }
        return new NodePreview(
                managed.name(),
                policy.name(),
                Outcome.CHANGE,
                changedGpus(report.applied(), target),
                changedImages(report.applied(), target),
                StackDescription.of(target).orElse(null),
                change.steps().stream().flatMap(NodePreviewBuilder::stepLines).toList(),
                request.gpus(),
                AffectedPod.allOn(
                        managed,
                        request,
                        pods,
                        pod -> (wholeNode && !hasUnknownDevice(pod)) || hasKnownClaims(pod),
                        now),
                allocation.unschedulable(managed, target),
                change.paused(),
                change.firstSetUp() && change.waits().isEmpty(),
                Stream.concat(change.waits().stream(), gateWaits(policy, request.revision()))
                        .toList(),
                List.of(),
                warnings,
                notes);
    }

    private Stream<StatusReason> gateWaits(GpuNodePolicy policy, String revision) {
        // kubectl apply keeps an approval that the file does not mention.
        var stored =
                before.policy(policy.name()).map(old -> old.getSpec().rollout().approvedRevision());
        boolean approved =
                policy.getSpec().rollout().approvedRevision() == null && stored.equals(Optional.of(revision));
        return RolloutGate.asPublished(policy).obstacles(managed.node(), now).stream()
                .filter(wait -> !(approved && wait.reason() == Reason.AWAITING_APPROVAL));
    }

    /** Whether the node's ResourceSlices say which GPUs the pod has. */
    private boolean hasKnownClaims(PodView pod) {
        var claimed = pod.requests().claimedDevices();
        var published = allocation.poolOf(managed).devices().stream()
                .map(DraPool.Device::name)
                .toList();
        return !claimed.isEmpty() && published.containsAll(claimed);
    }

    /** Only the agent can tell whether a VM's host device with a custom resource name is a GPU. */
    private static boolean hasUnknownDevice(PodView pod) {
        var requests = pod.requests();
        return pod.use() == PodView.Use.VIRTUAL_MACHINE && !requests.isEmpty() && !requests.namesGpu();
    }

    /** A step that deploys several operands gets one line for each. */
    private static Stream<String> stepLines(Step step) {
        return step instanceof Step.Deploy deploy
                ? deploy.operands().stream().map(one -> new Step.Deploy(List.of(one), deploy.disruption()).describe())
                : Stream.of(step.describe());
    }

    private static List<NodePreview.Image> changedImages(@Nullable ResolvedTarget applied, ResolvedTarget target) {
        return Operand.allOf(applied).stream()
                .flatMap(old -> Operand.find(Operand.allOf(target), old.kind()).stream()
                        .map(next -> new NodePreview.Image(old.kind(), old.image(), next.image())))
                .filter(image -> !image.from().equals(image.to()))
                .toList();
    }

    private static List<NodePreview.Gpu> changedGpus(@Nullable ResolvedTarget applied, ResolvedTarget target) {
        var earlier = applied == null
                ? Map.<PciAddress, String>of()
                : applied.cards().stream()
                        .collect(
                                Collectors.toMap(ResolvedTarget.Card::address, card -> WorkloadText.of(card, applied)));
        return target.cards().stream()
                .map(card ->
                        new NodePreview.Gpu(card.address(), earlier.get(card.address()), WorkloadText.of(card, target)))
                .filter(gpu -> !gpu.to().equals(gpu.from()))
                .toList();
    }

    private NodePreview unknown(String cause) {
        return withoutSteps(Outcome.UNKNOWN, List.of(), List.of(), List.of(cause));
    }

    private NodePreview noChange(List<StatusReason> blockers, List<StatusReason> warnings, List<String> notes) {
        return withoutSteps(blockers.isEmpty() ? Outcome.UNCHANGED : Outcome.BLOCKED, blockers, warnings, notes);
    }

    private NodePreview withoutSteps(
            Outcome outcome, List<StatusReason> blockers, List<StatusReason> warnings, List<String> notes) {
        var policy = managed.skew().isPresent()
                ? managed.spec().policy()
                : managed.policy().map(GpuNodePolicy::name).orElse(null);
        return new NodePreview(
                managed.name(),
                policy,
                outcome,
                List.of(),
                List.of(),
                null,
                List.of(),
                List.of(),
                List.of(),
                List.of(),
                List.of(),
                false,
                List.of(),
                blockers,
                warnings,
                notes);
    }
}
