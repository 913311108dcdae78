package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Required;

/** The settings of the kernel modules that let other devices reach the memory of a GPU. */
public interface GpuDirect {
    boolean enabled();

    /** GPUDirect RDMA through nvidia_peermem, which is part of the driver's image. */
    record Rdma(
            @Required
            @JsonPropertyDescription("If true, the driver starts after the network driver, and loads nvidia_peermem.")
            boolean enabled,

            @Default("false")
            @JsonPropertyDescription(
                    "If true, the network driver is installed on the host. If false, NVIDIA's Network Operator runs it.")
            boolean hostMofed)
            implements GpuDirect {}

    /** A module that has its own image, which builds it on the node. */
    record Module(
            @Required
            @JsonPropertyDescription(
                    "If true, the module is loaded after the driver, and containers with a GPU can use it.")
            boolean enabled,

            @JsonPropertyDescription("The image, without a tag. It is pulled with the driver's pull secrets.")
            String image,

            @JsonPropertyDescription(
                    "The version. The node's OS is appended to form the image tag, unless the value is a digest that starts with sha256:.")
            String version)
            implements GpuDirect {}
}
