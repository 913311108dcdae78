package dev.gpunode.core.operand;

import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The Node labels that turn operands on and off. NVIDIA's tools use the same labels. */
public final class DeployLabels {
    public static final String PREFIX = "nvidia.com/gpu.deploy.";

    /** Paused last of all: a pod with a claim cannot terminate without this plugin. */
    public static final String DRA_PLUGIN = PREFIX + "dra-driver";

    /**
     * The operands that only use GPUs. A label that is not listed is never paused, so no driver pod goes by mistake, nor
     * NVIDIA's vfio-manager, which unbinds every GPU as it stops.
     */
    private static final Set<String> CONSUMERS = Stream.of(
                    "client",
                    "container-toolkit",
                    "dcgm",
                    "dcgm-dra",
                    "dcgm-exporter",
                    "dcgm-exporter-dra",
                    "device-plugin",
                    "dra-driver",
                    "dra-validator",
                    "gpu-feature-discovery",
                    "kata-sandbox-device-plugin",
                    "mig-manager",
                    "nvsm",
                    "operator-validator",
                    "sandbox-device-plugin",
                    "sandbox-validator",
                    "vgpu-device-manager")
            .map(name -> PREFIX + name)
            .collect(Collectors.toUnmodifiableSet());

    private DeployLabels() {}

    public static boolean gatesConsumer(String key) {
        return CONSUMERS.contains(key);
    }
}
