package dev.gpunode.cli;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.agent.HostSnapshot;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverSupport;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.RuntimeSettings;
import dev.gpunode.core.host.Runtimes;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.input.JsonDocuments;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.journal.Maintenance;
import dev.gpunode.core.plan.state.LastAppliedState;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Builds cluster snapshots. Objects are parsed from YAML or JSON, as if the API server had returned them. */
public final class Fleets {
    public static final Instant NOW = Instant.parse("2030-01-07T12:00:00Z");
    public static final String GPU_0 = "0000:41:00.0";
    public static final String GPU_1 = "0000:81:00.0";
    private static final KubernetesSerialization YAML = new KubernetesSerialization();

    private Fleets() {}

    /** Returns a policy that selects the label pool=NAME, and that the operator has seen. */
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

    public static Fault xid(int code, FaultClass faultClass) {
        return new Fault(
                PciAddress.parse(GPU_1),
                Fault.Origin.XID,
                String.valueOf(code),
                faultClass,
                NOW.minusSeconds(600),
                "it broke");
    }

    public static RepairAttempt failed(Purpose purpose, String request) {
        var devices = purpose.repairs() ? List.of(PciAddress.parse(GPU_1)) : List.<PciAddress>of();
        return new RepairAttempt(
                "j0", purpose, devices, NOW.minusSeconds(300), RepairAttempt.State.FAILED, "It refused.", request);
    }

    public static ClusterSnapshot fleet(List<GpuNodePolicy> policies, Machine... machines) {
        return ClusterSnapshot.of(
                policies,
                Stream.of(machines).map(Machine::view).toList(),
                Stream.of(machines).map(Machine::gpuNode).toList());
    }

    /** Returns a node in pool a whose report has a host snapshot, with a host driver and a host toolkit. */
    public static Machine withHostSnapshot(String name) {
        var functions = Stream.of(GPU_0, GPU_1)
                .map(PciAddress::parse)
                .map(at -> new PciFunction(
                        at,
                        DeviceId.parse("10de:1eb1"),
                        0x030000,
                        "nvidia",
                        "nvidia",
                        "vfio_pci",
                        at.bus(),
                        true,
                        true,
                        0,
                        Set.of(),
                        null))
                .toList();
        var installed = new Installed(
                "ubuntu24.04",
                "6.8",
                "/",
                false,
                true,
                false,
                null,
                new Runtimes(
                        new Containerd(
                                Containerd.Distribution.PLAIN,
                                "/config",
                                "/socket",
                                new ContainerdConfig(List.of(new ContainerdConfig.File(
                                        2,
                                        false,
                                        List.of(),
                                        List.of(),
                                        Map.of(
                                                "io.containerd.grpc.v1.cri",
                                                new RuntimeSettings(Map.of("nvidia", ""), null, null))))),
                                null,
                                null,
                                false),
                        Runtimes.Other.ABSENT,
                        Runtimes.Other.ABSENT),
                new DriverSupport(false, List.of(), null, List.of(), DriverSupport.NetworkDriver.NO_ADAPTER));
        var host = new Host(
                "boot",
                functions,
                Set.of("nvidia"),
                Map.of(),
                true,
                "580.82.07",
                installed,
                TestHost.NO_CONTAINER,
                Map.of(),
                DeviceFiles.COMPLETE,
                new Host.Console(null, List.of()),
                Map.of(),
                Map.of(),
                Fabric.NONE);
        return new Machine(name)
                .label("pool", "a")
                .report("survey", HostSnapshot.of(host, LastAppliedState.NONE).write());
    }

    /** A node with two GPUs on a host driver, and a ready agent. */
    public static final class Machine {
        private final String name;
        private final Map<String, String> labels = new HashMap<>();
        private final Map<String, String> annotations = new HashMap<>();
        private final Map<String, Condition> conditions = new TreeMap<>();
        private final Map<String, Object> spec = new HashMap<>();
        private final Map<String, Object> report = new HashMap<>();
        private final Map<String, Object> health = new HashMap<>();
        private final List<Taint> taints = new ArrayList<>();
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
            var settings = HealthSettings.of(policy, false);
            if (!settings.equals(HealthSettings.DEFAULT)) {
                spec.put("health", settings);
            }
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

        /** The agent reports these faults, and the operator has not reacted yet. */
        public Machine faults(Fault... faults) {
            return health("faults", List.of(faults));
        }

        public Machine health(String field, Object value) {
            health.put(field, value);
            return report("health", health);
        }

        public Machine unhealthy(Reason reason, String message) {
            return condition(Condition.GPU_HEALTHY, false, reason, message).state(reason, message);
        }

        public Machine quarantined() {
            taints.add(new Taint("NoSchedule", WellKnownKeys.UNHEALTHY_TAINT, null, null));
            return this;
        }

        public Machine requesting(Purpose purpose) {
            return report(
                    "request", new DisruptionRequest(assignment.revision(), List.of(), List.of(), null, purpose, null));
        }

        /** Its agent has opened the journal of a reboot. */
        public Machine rebooting() {
            journal(true, Map.of());
            var journal = (ObjectNode)
                    JsonDocuments.parse(annotations.get(WellKnownKeys.JOURNAL)).get(0);
            journal.put("rebootFrom", "boot")
                    .set(
                            "maintenance",
                            Serializer.tree(Maintenance.reboot(Purpose.REBOOT_ON_REQUEST, List.of(), "boot/1")));
            return annotate(WellKnownKeys.JOURNAL, journal.toString()).state(Reason.REBOOTING, "It reboots.");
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
                    .withNewSpec()
                    .withTaints(taints)
                    .endSpec()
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
