package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What the operator tells the agent of one node. */
public record GpuNodeSpec(
        @JsonPropertyDescription("The name of the policy that governs this node.") @Nullable
        String policy,

        @JsonPropertyDescription(
                "The revision that the node must reach. If it is unset, the node keeps its applied target.")
        @Nullable
        Assignment assignment,

        @JsonPropertyDescription("The permission to disrupt this node once.") @Nullable
        Grant grant,

        @JsonPropertyDescription("The reason why the agent's request has not been granted yet.") @Nullable
        Deferral deferral,

        @JsonPropertyDescription("True while gpunode is being uninstalled. The agent then starts no new transition.")
        @Nullable
        Boolean uninstalling,

        @JsonPropertyDescription(
                "The settings for faults, repairs and reboots. It is unset while they all have their defaults.")
        @Nullable
        HealthSettings health) {
    public static final GpuNodeSpec UNINSTALLING = new GpuNodeSpec(null, null, null, null, true, null);

    public static final GpuNodeSpec UNASSIGNED = assigned(null, null);

    /** Sets or revokes the grant. It also ends the deferral, unless the node has lost its policy. */
    public GpuNodeSpec withGrant(@Nullable Grant newGrant) {
        var kept = deferral != null && deferral.followsLoss() ? deferral : null;
        return new GpuNodeSpec(policy, assignment, newGrant, kept, uninstalling, health);
    }

    /** Revokes the grant, if there is one, and records why the node waits. */
    public GpuNodeSpec withDeferralInsteadOfGrant(@Nullable Deferral newDeferral) {
        return new GpuNodeSpec(policy, assignment, null, newDeferral, uninstalling, health);
    }

    /** Keeps the grant and adds a deferral. This asks the node to give up the grant, unless its drain can proceed. */
    public GpuNodeSpec askedToYield(Deferral why) {
        return new GpuNodeSpec(policy, assignment, grant, why, uninstalling, health);
    }

    public GpuNodeSpec withHealth(HealthSettings settings) {
        return new GpuNodeSpec(
                policy,
                assignment,
                grant,
                deferral,
                uninstalling,
                settings.equals(HealthSettings.DEFAULT) ? null : settings);
    }

    public HealthSettings healthSettings() {
        return Objects.requireNonNullElse(health, HealthSettings.DEFAULT);
    }

    public @Nullable String revision() {
        return assignment == null ? null : assignment.revision();
    }

    /** Returns the spec of a node that has neither a grant nor a deferral. */
    public static GpuNodeSpec assigned(@Nullable String policy, @Nullable Assignment assignment) {
        return new GpuNodeSpec(policy, assignment, null, null, null, null);
    }
}
