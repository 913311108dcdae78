package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.StatusReason;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

public record AgentReport(
        @JsonPropertyDescription("The revision in the spec that the agent read before it planned.") @Nullable
        String revision,

        @Required
        @JsonPropertyDescription("The Node's boot id at the time. A report from an earlier boot proves nothing.")
        String bootId,

        @Required @JsonPropertyDescription("True when the host was read back and matches its target.")
        boolean converged,

        @Required @JsonPropertyDescription("True when a rollback failed. The node counts as unavailable.")
        boolean halfChanged,

        @Required
        @JsonPropertyDescription(
                "False during a transition, and until the node advertises what its applied target should. The node counts as unavailable.")
        boolean serving,

        @Required @JsonPropertyDescription("The revisions that failed here. One stays listed while it is retried.")
        List<String> failed,

        @Required @JsonPropertyDescription("The inventory in one line.")
        String summary,

        @JsonPropertyDescription("The version of the NVIDIA driver that is loaded.") @Nullable
        String driverVersion,

        @Required @JsonPropertyDescription("The node's GPUs, in address order.")
        List<GpuInfo> gpus,

        @JsonPropertyDescription("The last target that was reached. It is put back after a reboot or hot-plug.")
        @Nullable
        ResolvedTarget applied,

        @JsonPropertyDescription("The disruption that the plan needs a grant for.") @Nullable
        DisruptionRequest request,

        @Required @JsonPropertyDescription("What is left to do on the host.")
        List<String> plan,

        @Required @JsonPropertyDescription("What stands in the way.")
        List<StatusReason> blockers,

        @Required @JsonPropertyDescription("The latest transitions, oldest first.")
        List<PastTransition> history,

        @JsonPropertyDescription(
                "The host's devices and software, packed, for kubectl gpunode plan. Its form may change with any release.")
        @Nullable
        String survey,

        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @JsonPropertyDescription("What will probably go wrong with the node's policy, although it blocks nothing.")
        List<StatusReason> warnings,

        @JsonPropertyDescription("The target that the request leads to, so that the operator can prepare the node.")
        @Nullable
        ResolvedTarget next) {
    public AgentReport {
        warnings = Objects.requireNonNullElse(warnings, List.of());
    }

    // SHIM: use the canonical constructor, or TestApi.report()
    public AgentReport(
            @Nullable String revision,
            String bootId,
            boolean converged,
            boolean halfChanged,
            boolean serving,
            List<String> failed,
            String summary,
            @Nullable String driverVersion,
            List<GpuInfo> gpus,
            @Nullable ResolvedTarget applied,
            @Nullable DisruptionRequest request,
            List<String> plan,
            List<StatusReason> blockers,
            List<PastTransition> history) {
        this(
                revision,
                bootId,
                converged,
                halfChanged,
                serving,
                failed,
                summary,
                driverVersion,
                gpus,
                applied,
                request,
                plan,
                blockers,
                history,
                null,
                List.of(),
                null);
    }

    public AgentReport withSurvey(@Nullable String newSurvey) {
        return with(newSurvey, warnings, next);
    }

    // SHIM: use the canonical constructor
    public AgentReport withWarnings(List<StatusReason> newWarnings) {
        return with(survey, newWarnings, next);
    }

    public AgentReport withNext(@Nullable ResolvedTarget newNext) {
        return with(survey, warnings, newNext);
    }

    private AgentReport with(
            @Nullable String newSurvey, List<StatusReason> newWarnings, @Nullable ResolvedTarget newNext) {
        return new AgentReport(
                revision,
                bootId,
                converged,
                halfChanged,
                serving,
                failed,
                summary,
                driverVersion,
                gpus,
                applied,
                request,
                plan,
                blockers,
                history,
                newSurvey,
                newWarnings,
                newNext);
    }

    public boolean hasUsed(Grant grant) {
        return grant.isUsedIn(history);
    }
}
