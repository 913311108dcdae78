package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What an agent asks to disrupt. */
public record DisruptionRequest(
        @Required @JsonPropertyDescription("The revision that the plan leads to.")
        String revision,

        @Required @JsonPropertyDescription("The GPUs whose users must leave. None, when only add-ons restart.")
        List<PciAddress> gpus,

        @JsonPropertyDescription("The uids of the pods that the kubelet has given only other devices. They stay.")
        List<String> spared,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The uids of the pods that the kubelet has given one of the GPUs under a resource name that is not NVIDIA's. They leave too.")
        @Nullable
        List<String> otherUsers) {

    public DisruptionRequest {
        spared = Objects.requireNonNullElse(spared, List.of());
        otherUsers = otherUsers == null || otherUsers.isEmpty() ? null : otherUsers;
    }

    // SHIM: use the canonical constructor, or TestApi.request
    public DisruptionRequest(String revision, List<PciAddress> gpus, List<String> spared) {
        this(revision, gpus, spared, null);
    }
}
