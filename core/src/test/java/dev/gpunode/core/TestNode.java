package dev.gpunode.core;

import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.node.NodePods;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.rollout.RolloutQueue;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.core.rollout.Schedule;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.Taint;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** A node and its GpuNode, which a test edits field by field. It starts with a ready agent that asks for a grant. */
public final class TestNode {
    public static final Instant NOW = Instant.parse("2026-01-01T00:00:00Z");
    public static final String LABEL = DeployLabels.PREFIX + "dcgm";

    public final String name;
    public final Map<String, String> labels = new HashMap<>(Map.of(WellKnownKeys.AGENT_LABEL, "true", LABEL, "custom"));
    public final Map<String, String> annotations = new HashMap<>();
    public List<Taint> taints = List.of();
    public GpuNodePolicy policy;
    public GpuNodeSpec spec;
    public List<Condition> conditions;
    public boolean ready = true;
    public boolean converged;
    public boolean updated;
    public boolean failed;
    public boolean halfChanged;
    public boolean serving = true;
    public List<String> spared = List.of();
    public int version = 1;

    public TestNode(String name, GpuNodePolicy policy) {
        this.name = name;
        this.policy = policy;
        spec = new GpuNodeSpec(policy.name(), Assignment.of(policy.name(), policy.getSpec()), null, null);
        conditions = List.of(new Condition(Condition.AGENT_READY, "True", "Converged", "", 1, NOW));
    }

    /** Further rollout settings may follow the budget, after a comma. */
    public static GpuNodePolicy policy(String maxUnavailable) {
        return PolicyFile.parse("""
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: p, generation: 1}
                spec:
                  nodeSelector: {allNodes: true}
                  workload: Passthrough
                  passthrough: {hostDriver: Refuse, consoleGpu: Refuse}
                  rollout: {maxUnavailable: %s, drainTimeout: 30m, transitionTimeout: 20m}
                """.formatted(maxUnavailable).getBytes(StandardCharsets.UTF_8));
    }

    public DisruptionRequest request() {
        return new DisruptionRequest(spec.revision(), List.of(PciAddress.parse("41:00.0")), spared);
    }

    public TestNode granted() {
        spec = spec.withGrant(new Grant("g1", policy.name(), request(), NOW.plus(Duration.ofMinutes(30)), false));
        return this;
    }

    /** As the agent leaves the Node when it pauses. */
    public void pause(boolean acting) {
        var to = new ResolvedTarget(spec.assignment(), List.of(), List.of(), null, null);
        var progress = Progress.start(null, "boot", NOW.plus(Duration.ofMinutes(20)));
        apply(LabelPause.pause(new Journal(
                "j1", "g1", Map.of(LABEL, "custom"), null, to, List.of(), List.of(), NOW, acting, progress)));
    }

    public void apply(NodeChange change) {
        change.labels().forEach((key, value) -> labels.compute(key, (k, old) -> value.orElse(null)));
        change.annotations().forEach((key, value) -> annotations.compute(key, (k, old) -> value.orElse(null)));
        taints = change.taints() == null ? taints : change.taints();
    }

    /** A Node with the uid "uid" and the resourceVersion "1", whose runtime reports no handlers. */
    public static NodeView view(
            String name,
            Map<String, String> labels,
            Map<String, String> annotations,
            List<Taint> taints,
            String bootId,
            boolean ready,
            String runtime,
            Map<String, Long> gpus) {
        return new NodeView(
                name,
                "uid",
                "1",
                Map.copyOf(labels),
                Map.copyOf(annotations),
                taints,
                bootId,
                ready,
                runtime,
                gpus,
                List.of(),
                gpus,
                Map.of());
    }

    /** The schedule for nodes that run no pods and are all prepared. */
    public static Schedule schedule(GpuNodePolicy policy, FleetSummary fleet, Set<String> unconfirmed, Instant now) {
        var idle = new RolloutQueue(Map.of(), false, Set.of());
        return RolloutScheduler.schedule(policy, fleet, unconfirmed, idle, node -> Optional.empty(), now);
    }

    /** The input of a decision, with a ready agent and pods from the cache. */
    public static NodeState state(ManagedNode node, Instant now, List<PodView> pods) {
        return new NodeState(now, node, true, NodePods.cached(pods), null, null, null, null);
    }

    public ManagedNode member() {
        var node = view(name, labels, annotations, taints, "boot", ready, "", Map.of());
        var card = new ResolvedTarget.Card(
                request().gpus().get(0), DeviceId.parse("2330"), Workload.PASSTHROUGH, List.of());
        var success =
                new PastTransition("j0", "g0", spec.revision(), PastTransition.Outcome.SUCCEEDED, "boot", NOW, null);
        var report = new AgentReport(
                spec.revision(),
                "boot",
                converged,
                halfChanged,
                serving,
                failed ? List.of(spec.revision()) : List.of(),
                "1x",
                null,
                List.of(),
                updated ? new ResolvedTarget(spec.assignment(), List.of(card), List.of(), null, null) : null,
                converged ? null : request(),
                List.of(),
                List.of(),
                updated ? List.of(success) : List.of());
        var gpuNode = new GpuNode();
        gpuNode.setMetadata(new ObjectMetaBuilder()
                .withName(name)
                .withGeneration(1L)
                .withResourceVersion(String.valueOf(version))
                .addNewOwnerReference()
                .withUid("uid")
                .endOwnerReference()
                .build());
        gpuNode.setSpec(spec);
        gpuNode.setStatus(new GpuNodeStatus(1, conditions, NOW, report));
        return new ManagedNode(node, gpuNode, PolicyMatch.of(node, List.of(policy)));
    }
}
