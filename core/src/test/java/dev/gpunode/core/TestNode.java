package dev.gpunode.core;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.node.NodePods;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.rollout.RolloutQueue;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.core.rollout.Schedule;
import dev.gpunode.core.status.Conditions;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.Taint;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** A Node and its GpuNode, which a test edits field by field. It starts with a ready agent that requests a grant. */
public final class TestNode {
    public static final Instant NOW = Instant.parse("2026-01-01T00:00:00Z");
    public static final String LABEL = DeployLabels.PREFIX + "dcgm";

    public final String name;
    public final Map<String, String> labels = new HashMap<>(Map.of(WellKnownKeys.AGENT_LABEL, "true", LABEL, "custom"));
    public final Map<String, String> annotations = new HashMap<>();
    public List<Taint> taints = List.of();
    public boolean ready = true;
    public String bootId = "boot";
    public Condition gpuHealthy;
    public final Map<String, Long> resources = new HashMap<>();

    /** The policy in the cluster, or null if there is none. */
    public GpuNodePolicy policy;

    public List<GpuNodePolicy> otherPolicies = List.of();

    public boolean hasGpuNode = true;
    public GpuNodeSpec spec;
    public List<Condition> conditions;
    public String phase;
    public Instant createdAt;
    public int version = 1;

    public boolean reported = true;
    public boolean converged;

    /** Whether the node has changed to its assigned revision. */
    public boolean updated;

    public boolean failed;
    public boolean halfChanged;
    public boolean serving = true;
    public List<String> spared = List.of();
    /** The purpose of the request. */
    public Purpose purpose;

    public HealthReport health;

    /** Changes whatever the fields above do not cover. */
    public UnaryOperator<TestApi.ReportBuilder> report = UnaryOperator.identity();

    public TestNode(String name, GpuNodePolicy policy) {
        this.name = name;
        this.policy = policy;
        spec = GpuNodeSpec.assigned(policy.name(), Assignment.of(policy.name(), policy.getSpec()));
        conditions = List.of(new Condition(Condition.AGENT_READY, "True", "Converged", "", 1, NOW));
    }

    /** A passthrough policy named p. Further rollout settings may follow the budget, after a comma. */
    public static GpuNodePolicy policy(String maxUnavailable) {
        return policy("p", """
                workload: Passthrough, passthrough: {hostDriver: Refuse, consoleGpu: Refuse},
                rollout: {maxUnavailable: %s, drainTimeout: 30m, transitionTimeout: 20m}""".formatted(maxUnavailable));
    }

    /** A policy that selects every node, with the given entries of a YAML flow mapping in its spec. */
    public static GpuNodePolicy policy(String name, String spec) {
        return PolicyFile.parse("""
                {apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: %s, generation: 1},
                 spec: {nodeSelector: {allNodes: true}, %s}}""".formatted(name, spec).getBytes(StandardCharsets.UTF_8));
    }

    public static GpuNodePolicy deleted(GpuNodePolicy policy) {
        policy.getMetadata().setDeletionTimestamp(NOW.toString());
        return policy;
    }

    /** A target with one Passthrough GPU, regardless of the assignment's workload. */
    public static ResolvedTarget target(Assignment assignment) {
        var card = ResolvedTarget.Card.fromPolicy(
                PciAddress.parse("41:00.0"), DeviceId.parse("2330"), Workload.PASSTHROUGH, List.of());
        return ResolvedTarget.draft(assignment, List.of(card), null);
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
        return view(name, labels, annotations, taints, bootId, ready, runtime, gpus, null);
    }

    private static NodeView view(
            String name,
            Map<String, String> labels,
            Map<String, String> annotations,
            List<Taint> taints,
            String bootId,
            boolean ready,
            String runtime,
            Map<String, Long> gpus,
            Condition gpuHealthy) {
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
                Map.of(),
                gpuHealthy,
                new DraPool.Unread());
    }

    /** The schedule for nodes that run no pods and are all prepared. */
    public static Schedule schedule(GpuNodePolicy policy, FleetSummary fleet, Set<String> unconfirmed, Instant now) {
        var idle = new RolloutQueue(Map.of(), false, Set.of());
        return RolloutScheduler.schedule(policy, fleet, null, unconfirmed, idle, node -> Optional.empty(), now);
    }

    /** The input of a decision, with a ready agent and pods from the cache. */
    public static NodeState state(ManagedNode node, Instant now, List<PodView> pods) {
        return new NodeState(now, node, true, NodePods.cached(pods), null, null, null, null, HealthBreaker.CLOSED);
    }

    public DisruptionRequest request() {
        return TestApi.request(spec.revision(), List.of(PciAddress.parse("41:00.0")), spared)
                .withPurpose(purpose);
    }

    public TestNode granted() {
        spec = spec.withGrant(Grant.issue("g1", policy.name(), request(), NOW.plus(Duration.ofMinutes(30))));
        return this;
    }

    /** Reports one Xid of that class, and no request. */
    public TestNode faulty(FaultClass faultClass) {
        var fault = new Fault(
                PciAddress.parse("41:00.0"), Fault.Origin.XID, "48", faultClass, NOW, "a double-bit ECC error");
        health = new HealthReport(List.of(fault), List.of(), List.of(), null, null, null, null, null);
        converged = true;
        return this;
    }

    /** Asks for maintenance, under the health settings of the policy. */
    public TestNode requesting(Purpose wanted) {
        purpose = wanted;
        converged = false;
        spec = spec.withHealth(HealthSettings.of(policy, false));
        if (wanted == Purpose.REBOOT_ON_REQUEST) {
            annotations.put(WellKnownKeys.REBOOT, bootId + "/1");
        }
        return this;
    }

    public TestNode quarantined() {
        taints = List.of(new Taint("NoSchedule", WellKnownKeys.UNHEALTHY_TAINT, null, null));
        return this;
    }

    /** Gives the node the Ready, Reconciling and Stalled conditions of that reason, and a ready agent. */
    public TestNode publishing(Reason reason) {
        var builder = new Conditions(List.of(), 1, NOW);
        conditions = new ArrayList<>(builder.from(StatusReason.of(reason, "About " + name + ".")));
        conditions.add(builder.one(Condition.AGENT_READY, true, StatusReason.of(Reason.CONVERGED, "")));
        converged = reason == Reason.CONVERGED;
        return this;
    }

    /** Opens a journal and pauses a label, as the agent does. */
    public void pause(boolean acting) {
        var to = ResolvedTarget.draft(spec.assignment(), List.of(), null);
        var progress = Progress.start("boot", NOW.plus(Duration.ofMinutes(20)));
        apply(LabelPause.pause(new Journal(
                "j1",
                "g1",
                Map.of(LABEL, "custom"),
                null,
                to,
                List.of(),
                List.of(),
                NOW,
                acting,
                progress,
                null,
                null,
                null)));
    }

    public void apply(NodeChange change) {
        change.labels().forEach((key, value) -> labels.compute(key, (k, old) -> value.orElse(null)));
        change.annotations().forEach((key, value) -> annotations.compute(key, (k, old) -> value.orElse(null)));
        taints = change.taints() == null ? taints : change.taints();
    }

    public ManagedNode member() {
        var node = view(name, labels, annotations, taints, bootId, ready, "", Map.copyOf(resources), gpuHealthy);
        var gpuNode = new GpuNode();
        gpuNode.setMetadata(new ObjectMetaBuilder()
                .withName(name)
                .withGeneration(1L)
                .withCreationTimestamp(createdAt == null ? null : createdAt.toString())
                .withResourceVersion(String.valueOf(version))
                .addNewOwnerReference()
                .withUid("uid")
                .endOwnerReference()
                .build());
        gpuNode.setSpec(spec);
        gpuNode.setStatus(new GpuNodeStatus(1, conditions, NOW, reported ? agentReport() : null, phase));
        var policies =
                Stream.concat(Stream.ofNullable(policy), otherPolicies.stream()).toList();
        return new ManagedNode(node, hasGpuNode ? gpuNode : null, PolicyMatch.of(node, policies));
    }

    private AgentReport agentReport() {
        var builder = TestApi.report()
                .revision(spec.revision())
                .converged(converged)
                .halfChanged(halfChanged)
                .serving(serving)
                .health(health)
                .summary("1x");
        if (spec.assignment() != null) {
            builder.request(converged ? null : request()).failed(failed ? List.of(spec.revision()) : List.of());
        }
        if (spec.assignment() != null && updated) {
            var success = new PastTransition(
                    "j0", "g0", spec.revision(), PastTransition.Outcome.SUCCEEDED, "boot", NOW, null, null);
            builder.applied(target(spec.assignment())).history(List.of(success));
        }
        return report.apply(builder).build();
    }
}
