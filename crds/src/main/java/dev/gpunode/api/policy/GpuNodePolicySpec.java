package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import io.fabric8.crdv2.generator.v1.SchemaCustomizer;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Max;
import io.fabric8.generator.annotation.Min;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

@SchemaCustomizer(PolicySchema.class)
public record GpuNodePolicySpec(
        @Required
        @JsonPropertyDescription("The nodes that this policy governs. It must name a label, or say allNodes: true.")
        NodeSelector nodeSelector,

        @Default("0")
        @Min(-1_000_000)
        @Max(1_000_000)
        @JsonPropertyDescription("Of several policies that select a node the highest wins. A tie changes nothing.")
        int priority,

        @Required
        @JsonPropertyDescription(
                "What the GPUs are used for. Container: NVIDIA's driver, for pods."
                        + " Passthrough: vfio-pci, for VMs. Vgpu: divided among VMs. Unmanaged: they stay as they are, with what serves them.")
        Workload workload,

        @JsonPropertyDescription(GpuUse.VGPU) @Nullable Map<String, Integer> vgpu,
        @JsonPropertyDescription(GpuUse.MIG) @Nullable Map<String, Integer> mig,

        @JsonPropertyDescription(
                "Mixed, also if unset: each MIG profile is a resource, such as nvidia.com/mig-1g.10gb. Single: every"
                        + " instance is an nvidia.com/gpu, so a node's must all be alike.")
        @Nullable
        MigStrategy migStrategy,

        @Size(max = 32) @JsonPropertyDescription("Exceptions to workload. The first rule that matches a GPU wins.")
        List<GpuRule> gpus,

        @Default("{}") @JsonPropertyDescription("What may be taken along on the way to vfio-pci.")
        Passthrough passthrough,

        @JsonPropertyDescription("The NVIDIA driver, for GPUs with workload Container.")
        DriverSettings driver,

        @JsonPropertyDescription(
                "NVIDIA's vGPU manager, the host driver of GPUs with workload Vgpu. Unset, the host must have one.")
        @Nullable
        DriverSettings vgpuManager,

        @JsonPropertyDescription("The NVIDIA container toolkit, which lets containers reach those GPUs.")
        ToolkitSettings toolkit,

        @JsonPropertyDescription("Advertises Container GPUs as nvidia.com/gpu.")
        AddOnSettings devicePlugin,

        @JsonPropertyDescription("Advertises Passthrough GPUs and mdev vGPUs, for KubeVirt.")
        AddOnSettings sandboxDevicePlugin,

        @JsonPropertyDescription("Describes Container GPUs to Node Feature Discovery, if that is installed.")
        AddOnSettings featureDiscovery,

        @JsonPropertyDescription("Serves DCGM metrics of Container GPUs on port 9400.")
        AddOnSettings metricsExporter,

        @Size(max = 32)
        @JsonPropertyDescription(
                "For NoExecute taints: operands tolerate every NoSchedule taint anyway, and the driver every taint.")
        List<PodToleration> tolerations,

        @JsonPropertyDescription("Where things are on the hosts.")
        HostPaths hostPaths,

        @JsonPropertyDescription("The key of a taint that is removed from a node once it is Ready.") @Nullable
        String startupTaint,

        @Size(max = 64)
        @JsonPropertyDescription(
                "A new value starts a revision that replaces every operand whose pod template is waiting."
                        + " kubectl gpunode rollout restart sets it to the current time.")
        @Nullable
        String restartedAt,

        @JsonPropertyDescription("The pace of a change. Editing it starts no new revision.")
        Rollout rollout,

        @JsonPropertyDescription("What gpunode may change in KubeVirt. Editing it starts no new revision.") @Nullable
        KubeVirtSettings kubevirt,

        @JsonPropertyDescription(
                "For another tool's paused-for-* label, once no container of that tool runs on the node. Editing it starts no new revision.")
        @Nullable
        ForeignPauses foreignPauses,

        @JsonPropertyDescription(
                "When the policy is deleted or gpunode is uninstalled. Keep: the GPUs and their operands stay as they are."
                        + " Restore: the GPUs go back to the drivers that they were found on. Editing it starts no new revision.")
        @Nullable
        OnLeave onLeave) {

    private static final LoadingCache<GpuNodePolicySpec, String> REVISIONS =
            Caffeine.newBuilder().maximumSize(256).executor(Runnable::run).build(GpuNodePolicySpec::hash);

    public GpuNodePolicySpec {
        gpus = Objects.requireNonNullElse(gpus, List.of());
        tolerations = Objects.requireNonNullElse(tolerations, List.of());
    }

    public Target target() {
        var software = new OperandsSpec(
                driver,
                vgpuManager,
                toolkit,
                devicePlugin,
                sandboxDevicePlugin,
                featureDiscovery,
                metricsExporter,
                tolerations,
                hostPaths,
                startupTaint,
                migStrategy,
                restartedAt);
        return new Target(workload, vgpu, mig, gpus, passthrough, software);
    }

    /** Hashes what decides the state of a host. Key order and the spelling of addresses and ids do not count. */
    public String revision() {
        return REVISIONS.get(this);
    }

    private String hash() {
        // allNodes only confirms what an empty selector means, so adding it to a stored policy starts no revision.
        var labels = NodeSelector.ofLabels(nodeSelector.matchLabels(), nodeSelector.matchExpressions());
        return CanonicalJson.hash(Map.of("nodeSelector", labels, "priority", priority, "target", target()), 5);
    }
}
