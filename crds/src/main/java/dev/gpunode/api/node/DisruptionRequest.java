package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What an agent asks to disrupt. */
public record DisruptionRequest(
        @Required @Identity @JsonPropertyDescription("The revision that the plan leads to.")
        String revision,

        @Required
        @JsonPropertyDescription("The GPUs that workloads must leave. The list is empty if only add-ons restart.")
        List<PciAddress> gpus,

        @JsonPropertyDescription("The UIDs of the pods that use only other devices. These pods are not evicted.")
        List<String> spared,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The UIDs of the pods that use one of the GPUs under a resource name that is not NVIDIA's. These pods must leave too.")
        @Nullable
        List<String> otherUsers,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The purpose, if it is not to reach or reapply the revision. For a reboot, all pods leave the node except static pods and those of DaemonSets.")
        @Nullable
        Purpose purpose,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "True if the agent has matched the ResourceClaims of the spared pods with its GPUs. Otherwise a pod with a claim for a GPU is never spared.")
        @Nullable
        Boolean claimsMatched) {

    public DisruptionRequest {
        spared = Objects.requireNonNullElse(spared, List.of());
        otherUsers = otherUsers == null || otherUsers.isEmpty() ? null : otherUsers;
    }

    public DisruptionRequest withPurpose(@Nullable Purpose newPurpose) {
        return new DisruptionRequest(revision, gpus, spared, otherUsers, newPurpose, claimsMatched);
    }

    public boolean reboots() {
        return purpose != null && purpose.reboots();
    }

    /** Whether it is for a reset or a reboot, which start no new operand. */
    public boolean keepsTarget() {
        return purpose != null && purpose.keepsTarget();
    }
}
