package dev.gpunode.cli;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.input.PolicyFile;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Builds cluster snapshots. Objects are parsed from YAML or JSON, as if the API server had returned them. */
public final class Fleets {
    public static final Instant NOW = Instant.parse("2030-01-07T12:00:00Z");
    public static final String GPU_0 = "0000:41:00.0";
    public static final String GPU_1 = "0000:81:00.0";
    private static final KubernetesSerialization YAML = new KubernetesSerialization();

    private Fleets() {}

    /** It selects the label pool=NAME, and the operator has seen it. */
    public static GpuNodePolicy policy(String name, String spec) {
        var policy = PolicyFile.parse("""
                {apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: %1$s},
                 spec: {nodeSelector: {matchLabels: {pool: %1$s}}, %2$s}}""".formatted(name, spec).getBytes(StandardCharsets.UTF_8));
        return withStatus(policy, "nodes: 2");
    }

    public static GpuNodePolicy withStatus(GpuNodePolicy policy, String fields) {
        policy.setStatus(YAML.unmarshal(
                "observedGeneration: 1\nrevision: '" + policy.getSpec().revision() + "'\n" + fields,
                GpuNodePolicyStatus.class));
        return policy;
    }

    public static ClusterSnapshot fleet(List<GpuNodePolicy> policies, Machine... machines) {
        return ClusterSnapshot.of(
                policies,
                Stream.of(machines).map(Machine::view).toList(),
                Stream.of(machines).map(Machine::gpuNode).toList());
    }

    /** A node with two GPUs on a host driver, and a ready agent. */
    public static final class Machine {
        private final String name;
        private final Map<String, String> labels = new HashMap<>();
        private final Map<String, String> annotations = new HashMap<>();
        private final Map<String, Condition> conditions = new TreeMap<>();
        private final Map<String, Object> spec = new HashMap<>();
        private final Map<String, Object> report = new HashMap<>();
        private Assignment assignment;

        public Machine(String name) {
            this.name = name;
            report.putAll(Map.of("bootId", "boot", "serving", true, "summary", "", "driverVersion", "580.82.07"));
            List.of("failed", "plan", "blockers", "history").forEach(list -> report.put(list, List.of()));
            report(
                    "gpus",
                    Stream.of(GPU_0, GPU_1)
                            .map(address -> Map.of("address", address, "deviceId", "10de:1eb1", "driver", "nvidia"))
                            .toList());
            state(Reason.NO_POLICY, "No policy selects it.");
            condition(Condition.AGENT_READY, true, Reason.CONVERGED, "");
        }

        public Machine under(GpuNodePolicy policy) {
            assignment = Assignment.of(policy.name(), policy.getSpec());
            spec.putAll(Map.of("policy", policy.name(), "assignment", assignment));
            return label("pool", policy.name()).report("revision", assignment.revision());
        }

        public Machine label(String key, String value) {
            labels.put(key, value);
            return this;
        }

        public Machine annotate(String key, String value) {
            annotations.put(key, value);
            return this;
        }

        public Machine report(String field, Object value) {
            report.put(field, value);
            return this;
        }

        public Machine state(Reason reason, String message) {
            return condition(
                    Condition.READY, reason == Reason.CONVERGED || reason == Reason.NO_POLICY, reason, message);
        }

        public Machine blocked(StatusReason... blockers) {
            return report("blockers", List.of(blockers))
                    .state(blockers[0].reason(), blockers[0].message() + " Also more.");
        }

        public Machine granted() {
            var scope = Map.of("revision", assignment.revision(), "gpus", List.of(GPU_1), "spared", List.of("spared"));
            spec.put(
                    "grant",
                    Map.of(
                            "id",
                            "g1",
                            "policy",
                            assignment.policy(),
                            "scope",
                            scope,
                            "drainDeadline",
                            NOW.plusSeconds(600)));
            return requesting();
        }

        public Machine requesting() {
            return report(
                    "request",
                    Map.of("revision", assignment.revision(), "gpus", List.of(GPU_1), "spared", List.of("spared")));
        }

        public Machine agent(Reason reason) {
            return condition(Condition.AGENT_READY, false, reason, "No agent.").state(reason, "No agent.");
        }

        public Machine applied(String... addresses) {
            return report("applied", target(addresses));
        }

        /** Pauses these labels, whose earlier values are given. */
        public Machine journal(boolean acting, Map<String, String> earlier) {
            earlier.keySet().forEach(key -> label(key, LabelPause.PAUSED));
            var progress = Map.of("bootId", "boot", "reboots", 0, "attempts", 0, "deadline", NOW);
            var journal = Map.of(
                    "formatVersion",
                    1,
                    "id",
                    "j1",
                    "labels",
                    earlier,
                    "to",
                    target(),
                    "before",
                    List.of(),
                    "running",
                    List.of(),
                    "openedAt",
                    NOW,
                    "acting",
                    acting,
                    "progress",
                    progress);
            return annotate(WellKnownKeys.JOURNAL, Serializer.tree(journal).toString())
                    .state(Reason.TRANSITIONING, "It is changing.");
        }

        public NodeView view() {
            return NodeView.of(node());
        }

        public Node node() {
            return new NodeBuilder()
                    .withNewMetadata()
                    .withName(name)
                    .withUid(name)
                    .withResourceVersion("7")
                    .withLabels(labels)
                    .withAnnotations(annotations)
                    .endMetadata()
                    .withNewStatus()
                    .withNewNodeInfo()
                    .withBootID("boot")
                    .withContainerRuntimeVersion("containerd://2.1.0")
                    .endNodeInfo()
                    .addNewCondition()
                    .withType("Ready")
                    .withStatus("True")
                    .endCondition()
                    .endStatus()
                    .build();
        }

        public GpuNode gpuNode() {
            var status = Map.of(
                    "observedGeneration",
                    1,
                    "conditions",
                    conditions.values(),
                    "since",
                    NOW.minusSeconds(300),
                    "report",
                    report);
            return YAML.unmarshal(
                    Serializer.json(
                            Map.of("metadata", Map.of("name", name, "generation", 1), "spec", spec, "status", status)),
                    GpuNode.class);
        }

        private Map<String, Object> target(String... addresses) {
            var cards = Stream.of(addresses)
                    .map(address -> Map.of(
                            "address",
                            address,
                            "deviceId",
                            "10de:1eb1",
                            "workload",
                            "Container",
                            "functions",
                            List.of()))
                    .toList();
            return Map.of("assignment", assignment, "cards", cards, "stopped", List.of());
        }

        private Machine condition(String type, boolean holds, Reason reason, String message) {
            conditions.put(
                    type,
                    new Condition(
                            type, holds ? "True" : "False", reason.toString(), message, 1, NOW.minusSeconds(600)));
            return this;
        }
    }
}
