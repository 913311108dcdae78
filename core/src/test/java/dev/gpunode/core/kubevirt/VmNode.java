package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.status.Conditions;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A node whose GPUs are set up for VMs, under a policy that lets gpunode permit them. */
public final class VmNode {
    public final GpuNodePolicy policy = PolicyFile.parse("""
            apiVersion: gpunode.dev/v1alpha1
            kind: GpuNodePolicy
            metadata: {name: p, generation: 1}
            spec: {nodeSelector: {matchLabels: {pool: vms}}, workload: Passthrough, kubevirt: {permitDevices: true}}
            """.getBytes(StandardCharsets.UTF_8));

    private final List<GpuInfo> gpus = new ArrayList<>();
    private final List<ResolvedTarget.Card> cards = new ArrayList<>();
    private final Map<String, Quantity> allocatable = new HashMap<>();
    private List<Condition> conditions = List.of();

    public static JsonNode tree(String yaml) {
        return new KubernetesSerialization().unmarshal("---\n" + yaml, JsonNode.class);
    }

    public static KubeVirt kubeVirt(String configuration) {
        return KubeVirt.of(
                tree("metadata: {namespace: kv, name: kv}\nspec: {configuration: {" + configuration + "}}"), List.of());
    }

    public VmNode whole(String model) {
        var address = PciAddress.parse("4" + gpus.size() + ":00.0");
        gpus.add(TestApi.gpu(address, DeviceId.parse(model), "vfio-pci", 1));
        cards.add(ResolvedTarget.Card.fromPolicy(address, DeviceId.parse(model), Workload.PASSTHROUGH, List.of()));
        return this;
    }

    /** Adds an L40 with two vGPUs. */
    public VmNode divided(GpuInfo.Kind kind) {
        var address = PciAddress.parse("4" + gpus.size() + ":00.0");
        var id = DeviceId.parse("26b5");
        var types = Map.of("L40-24Q", 2);
        gpus.add(new GpuInfo(
                address, id, "nvidia", 1, new GpuInfo.Vgpu(kind, "NVIDIA", id, types, types), null, null, null));
        var binding = new DriverBinding(address, id, "nvidia", null, null, new GpuPartitioning(null, types, true));
        cards.add(ResolvedTarget.Card.fromPolicy(address, id, Workload.VGPU, List.of(binding)));
        return this;
    }

    public VmNode advertising(String resource, int count) {
        allocatable.put(resource, new Quantity(String.valueOf(count)));
        return this;
    }

    /** Publishes its conditions under that KubeVirt, and returns why it is Ready or not. */
    public StatusReason judge(KubeVirt kubeVirt) {
        var checks = KubeVirtConditions.ofNode(member(), kubeVirt);
        conditions = new Conditions(conditions, 1, TestNode.NOW).of(checks);
        return KubeVirtConditions.readiness(StatusReason.of(Reason.CONVERGED, ""), checks);
    }

    public ManagedNode member() {
        var node = NodeView.of(new NodeBuilder()
                .withNewMetadata()
                .withName("n")
                .addToLabels("pool", "vms")
                .endMetadata()
                .withNewStatus()
                .withAllocatable(allocatable)
                .addNewCondition()
                .withType("Ready")
                .withStatus("True")
                .endCondition()
                .endStatus()
                .build());
        var assignment = Assignment.of(policy.name(), policy.getSpec());
        var applied = ResolvedTarget.draft(assignment, cards, null);
        var report = TestApi.report()
                .revision(assignment.revision())
                .bootId("")
                .converged(true)
                .gpus(gpus)
                .applied(applied)
                .build();
        var gpuNode = new GpuNode();
        gpuNode.setSpec(GpuNodeSpec.assigned(policy.name(), assignment));
        gpuNode.setStatus(TestApi.status(1, conditions, TestNode.NOW, report));
        return new ManagedNode(node, gpuNode, PolicyMatch.of(node, List.of(policy)));
    }
}
