package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What an agent last read from its host, and what it concluded. */
public record AgentReport(
        @JsonPropertyDescription("The revision that the spec had when the agent made its plan.") @Nullable
        String revision,

        @Required
        @JsonPropertyDescription(
                "The boot ID of the Node when the report was written. A report from an earlier boot is out of date.")
        String bootId,

        @Required @JsonPropertyDescription("True if the agent has read the host and found that it matches its target.")
        boolean converged,

        @Required @JsonPropertyDescription("True if a rollback failed. The node then counts as unavailable.")
        boolean halfChanged,

        @Required
        @JsonPropertyDescription(
                "False during a transition, and until the node advertises the devices of its applied target. The node counts as unavailable while this is false.")
        boolean serving,

        @Required
        @JsonPropertyDescription("The revisions that failed on this node. A revision stays listed while it is retried.")
        List<String> failed,

        @Required @JsonPropertyDescription("A one-line summary of the node's GPUs.")
        String summary,

        @JsonPropertyDescription("The version of the NVIDIA driver that is loaded.") @Nullable
        String driverVersion,

        @Required @JsonPropertyDescription("The node's GPUs, in address order.")
        List<GpuInfo> gpus,

        @JsonPropertyDescription(
                "The last target that the node reached. The agent reapplies it after a reboot or a hot-plug.")
        @Nullable
        ResolvedTarget applied,

        @JsonPropertyDescription("The disruption for which the agent requests a grant.") @Nullable
        DisruptionRequest request,

        @Required @JsonPropertyDescription("The steps that remain to be done on the host.")
        List<String> plan,

        @Required @JsonPropertyDescription("The problems that keep the node from being Ready.")
        List<StatusReason> blockers,

        @Required @JsonPropertyDescription("The most recent transitions, oldest first.")
        List<PastTransition> history,

        @JsonPropertyDescription(
                "A compressed snapshot of the host's devices and software, which kubectl gpunode plan reads. Its format can change in any release.")
        @Nullable
        String survey,

        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @JsonPropertyDescription("Likely problems with the node's policy that do not block a transition.")
        List<StatusReason> warnings,

        @JsonPropertyDescription("The target that the request leads to. The operator uses it to prepare the node.")
        @Nullable
        ResolvedTarget next,

        @JsonPropertyDescription("True if the agent can read a status that has fields which it does not know.")
        @Nullable
        Boolean ignoresUnknownFields,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "What GPU Feature Discovery last wrote. It is kept while that operand is paused or restarts.")
        @Nullable
        GpuFeatures features,

        @JsonInclude(JsonInclude.Include.NON_NULL)
        @JsonPropertyDescription(
                "The faults of the GPUs, and their repairs. It is unset if the agent does not look for faults.")
        @Nullable
        HealthReport health) {
    public AgentReport {
        warnings = Objects.requireNonNullElse(warnings, List.of());
    }

    public AgentReport withSurvey(@Nullable String newSurvey) {
        return with(failed, summary, gpus, request, newSurvey, next, features, health);
    }

    public AgentReport withRequest(@Nullable DisruptionRequest newRequest, @Nullable ResolvedTarget newNext) {
        return with(failed, summary, gpus, newRequest, survey, newNext, features, health);
    }

    public AgentReport withInventory(String newSummary, List<GpuInfo> newGpus, @Nullable GpuFeatures newFeatures) {
        return with(failed, newSummary, newGpus, request, survey, next, newFeatures, health);
    }

    public AgentReport withHealth(@Nullable HealthReport newHealth) {
        return with(failed, summary, gpus, request, survey, next, features, newHealth);
    }

    public AgentReport withFailed(List<String> revisions) {
        return with(revisions, summary, gpus, request, survey, next, features, health);
    }

    private AgentReport with(
            List<String> newFailed,
            String newSummary,
            List<GpuInfo> newGpus,
            @Nullable DisruptionRequest newRequest,
            @Nullable String newSurvey,
            @Nullable ResolvedTarget newNext,
            @Nullable GpuFeatures newFeatures,
            @Nullable HealthReport newHealth) {
        return new AgentReport(
                revision,
                bootId,
                converged,
                halfChanged,
                serving,
                newFailed,
                newSummary,
                driverVersion,
                newGpus,
                applied,
                newRequest,
                plan,
                blockers,
                history,
                newSurvey,
                warnings,
                newNext,
                ignoresUnknownFields,
                newFeatures,
                newHealth);
    }

    public boolean hasBlocker(Reason reason) {
        return blockers.stream().anyMatch(blocker -> blocker.reason() == reason);
    }

    public boolean hasUsed(Grant grant) {
        return grant.isUsedIn(history);
    }
}
