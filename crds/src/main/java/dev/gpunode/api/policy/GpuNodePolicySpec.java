package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Max;
import io.fabric8.generator.annotation.Min;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What an admin asks of a set of nodes.
 *
 * <p>The field of a new operand needs {@link OperandDefaults}, and a component of the same name in {@link OperandsSpec}. It must be nullable, so that existing policies keep their revisions.
 */
public record GpuNodePolicySpec(
        @Required
        @JsonPropertyDescription(
                "The nodes that this policy governs. The selector must name a label, or set allNodes to true.")
        NodeSelector nodeSelector,

        @Default("0")
        @Min(-1_000_000)
        @Max(1_000_000)
        @JsonPropertyDescription(
                "If several policies select a node, the one with the highest priority governs it. If they tie, the node is not changed.")
        int priority,

        @Required
        @JsonPropertyDescription(
                "What the GPUs are used for. Container binds them to NVIDIA's driver, for pods. Passthrough binds them to vfio-pci, for VMs. Vgpu partitions them into vGPUs, for VMs. Unmanaged leaves them and their operands as they are.")
        Workload workload,

        @JsonPropertyDescription(GpuUse.VGPU) @Nullable Map<String, Integer> vgpu,
        @JsonPropertyDescription(GpuUse.MIG) @Nullable Map<String, Integer> mig,

        @JsonPropertyDescription(
                "How MIG instances are advertised. With Mixed, the default, each profile is a resource such as nvidia.com/mig-1g.10gb. With Single, every instance is an nvidia.com/gpu, so all instances on a node must have the same profile.")
        @Nullable
        MigStrategy migStrategy,

        @JsonPropertyDescription("Lets several pods share each GPU or MIG instance that has workload Container.")
        @Nullable
        Sharing sharing,

        @Size(max = 32)
        @JsonPropertyDescription(
                "Rules that give some GPUs a different workload. The first rule that matches a GPU applies.")
        List<GpuRule> gpus,

        @Default("{}") @JsonPropertyDescription("Options for binding GPUs to vfio-pci.")
        Passthrough passthrough,

        @JsonPropertyDescription("The NVIDIA driver, for GPUs with workload Container.")
        @OperandDefaults(source = "Auto", image = "nvcr.io/nvidia/driver")
        DriverSettings driver,

        @JsonPropertyDescription(
                "NVIDIA's vGPU manager, which is the host driver for GPUs with workload Vgpu. If it is unset, the host must have one installed.")
        @OperandDefaults(source = "Auto", image = "")
        @Nullable
        DriverSettings vgpuManager,

        @JsonPropertyDescription("The NVIDIA container toolkit, which gives containers access to GPUs.")
        @OperandDefaults(source = "Auto", image = "nvcr.io/nvidia/k8s/container-toolkit", version = "v1.20.0")
        ToolkitSettings toolkit,

        @JsonPropertyDescription("The device plugin, which advertises GPUs with workload Container as nvidia.com/gpu.")
        @OperandDefaults(source = "Managed", image = "nvcr.io/nvidia/k8s-device-plugin", version = "v0.20.0")
        AddOnSettings devicePlugin,

        @JsonPropertyDescription(
                "The sandbox device plugin, which advertises passthrough GPUs and mdev vGPUs for KubeVirt.")
        @OperandDefaults(source = "Managed", image = "nvcr.io/nvidia/kubevirt-gpu-device-plugin", version = "v1.6.0")
        AddOnSettings sandboxDevicePlugin,

        @JsonPropertyDescription(
                "GPU Feature Discovery, which describes GPUs with workload Container in labels such as nvidia.com/gpu.product.")
        @OperandDefaults(source = "Managed", image = "nvcr.io/nvidia/k8s-device-plugin", version = "v0.20.0")
        AddOnSettings featureDiscovery,

        @JsonPropertyDescription(
                "The DCGM exporter, which serves the metrics of GPUs with workload Container on port 9400.")
        @OperandDefaults(
                source = "None",
                image = "nvcr.io/nvidia/k8s/dcgm-exporter",
                version = "4.6.0-4.8.3-distroless")
        AddOnSettings metricsExporter,

        @JsonPropertyDescription(
                "A container that must exit with status 0 after each transition and each reboot, before GPUs with workload Container are advertised. If it fails, the change is rolled back.")
        @Nullable
        ValidationWorkload validation,

        @Size(max = 32)
        @JsonPropertyDescription(
                "Tolerations for the operands. They are needed only for NoExecute taints, because operands tolerate every NoSchedule taint. The driver tolerates every taint.")
        List<PodToleration> tolerations,

        @JsonPropertyDescription("The locations of files and directories on the hosts.")
        HostPaths hostPaths,

        @JsonPropertyDescription("The key of a taint that gpunode removes from a node when the node is Ready.")
        @Nullable
        String startupTaint,

        @Size(max = 64)
        @JsonPropertyDescription(
                "A new value starts a revision that replaces every operand whose pod template is waiting."
                        + " kubectl gpunode rollout restart sets it to the current time.")
        @Nullable
        String restartedAt,

        @JsonPropertyDescription(
                "The settings that control when and how fast nodes change. Changing them starts no new revision.")
        Rollout rollout,

        @JsonPropertyDescription("What gpunode may change in KubeVirt. Changing it starts no new revision.") @Nullable
        KubeVirtSettings kubevirt,

        @JsonPropertyDescription(
                "What to do with a paused-for-* label of another tool when no container of that tool runs on the node. Changing it starts no new revision.")
        @Nullable
        ForeignPauses foreignPauses,

        @JsonPropertyDescription(
                "What happens to the nodes when the policy is deleted or gpunode is uninstalled. With Keep, the GPUs and their operands stay as they are. With Restore, the GPUs return to their original drivers. Changing it starts no new revision.")
        @Nullable
        OnLeave onLeave,

        @JsonPropertyDescription(
                "What gpunode does about the faults of GPUs. If it is unset, they are only reported. Changing it starts no new revision.")
        @Nullable
        Health health,

        @JsonPropertyDescription(
                "How pods get GPUs with workload Container. With DevicePlugin, the default, they ask for nvidia.com/gpu. With Dra, NVIDIA's DRA driver runs instead of the device plugin, and pods use ResourceClaims. Dra needs Kubernetes 1.34, CDI, and driver 580 or later.")
        @Nullable
        AllocationMode allocation,

        @JsonPropertyDescription("NVIDIA's DRA driver, which runs only with allocation Dra.")
        @OperandDefaults(source = "Managed", image = OperandsSpec.DRA_IMAGE, version = OperandsSpec.DRA_VERSION)
        @Nullable
        AddOnSettings draDriver) {

    // Weak keys are compared by identity. A reconcile asks for these many times for each node.
    private static final LoadingCache<GpuNodePolicySpec, String> REVISIONS =
            Caffeine.newBuilder().weakKeys().executor(Runnable::run).build(GpuNodePolicySpec::hash);
    private static final LoadingCache<GpuNodePolicySpec, OperandsSpec> OPERANDS = Caffeine.newBuilder()
            .weakKeys()
            .executor(Runnable::run)
            .build(spec -> CanonicalJson.select(spec, OperandsSpec.class));

    public GpuNodePolicySpec {
        // Writing the default starts no revision.
        allocation = allocation == AllocationMode.DRA ? allocation : null;
        gpus = Objects.requireNonNullElse(gpus, List.of());
        tolerations = Objects.requireNonNullElse(tolerations, List.of());
    }

    public Target target() {
        return new Target(workload, vgpu, mig, gpus, passthrough, OPERANDS.get(this));
    }

    /** Returns a hash of the selector, the priority and the target. Key order and the spelling of addresses and IDs do not affect it. */
    public String revision() {
        return REVISIONS.get(this);
    }

    private String hash() {
        // allNodes only confirms what an empty selector means, so adding it to a stored policy starts no revision.
        var labels = NodeSelector.ofLabels(nodeSelector.matchLabels(), nodeSelector.matchExpressions());
        return CanonicalJson.hash(Map.of("nodeSelector", labels, "priority", priority, "target", target()), 5);
    }
}
