package dev.gpunode.core.operand;

import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The Node labels that turn operands on and off. NVIDIA's tools use the same labels. */
public final class DeployLabels {
    public static final String PREFIX = "nvidia.com/gpu.deploy.";

    /** This label is paused last, because a pod with a ResourceClaim cannot terminate without the DRA plugin. */
    public static final String DRA_PLUGIN = PREFIX + "dra-driver";

    /** The programs that use GPUs and that only other operators run. NVIDIA's vfio-manager must not be listed, because it unbinds every GPU when it stops. */
    private static final String FOREIGN_CONSUMERS = """
            client dcgm dcgm-dra dcgm-exporter-dra dra-validator kata-sandbox-device-plugin mig-manager
            nvsm operator-validator sandbox-validator vgpu-device-manager""";

    private static final Set<String> CONSUMERS = Stream.concat(
                    Stream.of(FOREIGN_CONSUMERS.split("\\s")).map(name -> PREFIX + name),
                    Stream.of(OperandKind.values())
                            .filter(kind -> kind.role().pause() != OperandRole.Pause.NEVER)
                            .map(OperandKind::deployLabel))
            .collect(Collectors.toUnmodifiableSet());

    private DeployLabels() {}

    /** Returns whether the label is known to control a program that only uses GPUs. No other label is ever paused, so a driver pod cannot be removed by mistake. */
    public static boolean gatesConsumer(String key) {
        return CONSUMERS.contains(key);
    }
}
