package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Health;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.generator.annotation.Required;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The settings for faults, repairs and reboots that an agent needs. They are not part of the revision. */
public record HealthSettings(
        @Required @JsonPropertyDescription("A copy of the policy's health.action.")
        Health.Action action,

        @JsonInclude(JsonInclude.Include.NON_EMPTY) @JsonPropertyDescription("A copy of the policy's health.xids.")
        Map<String, FaultClass> xids,

        @Required @JsonPropertyDescription("A copy of the policy's health.maxRepairs.")
        int maxRepairs,

        @Required @JsonPropertyDescription("True if the policy's rollout.reboots is Allowed.")
        boolean reboots,

        @JsonPropertyDescription("A copy of the policy's rollout.soak. It is unset for 0s.") @Nullable
        Timespan soak,

        @Required
        @JsonPropertyDescription(
                "True if the node has a fault, and more nodes have one than the policy's health.maxUnhealthy allows.")
        boolean repairsHalted) {

    /** The settings of a node whose spec has none. */
    public static final HealthSettings DEFAULT =
            new HealthSettings(Health.DEFAULT.action(), Map.of(), Health.DEFAULT.maxRepairs(), false, null, false);

    public HealthSettings {
        xids = Objects.requireNonNullElse(xids, Map.of());
    }

    public static HealthSettings of(GpuNodePolicy policy, boolean repairsHalted) {
        var health = Health.of(policy);
        var rollout = policy.getSpec().rollout();
        return new HealthSettings(
                health.action(),
                Objects.requireNonNullElse(health.xids(), Map.of()),
                health.maxRepairs(),
                rollout.reboots() == Rollout.Reboots.ALLOWED,
                rollout.soakTime().orElse(null),
                repairsHalted);
    }

    public boolean allowsRepairs() {
        return action == Health.Action.REPAIR && !repairsHalted;
    }
}
