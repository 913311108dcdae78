package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonProperty;

/** The purpose of a transition that does not lead to the assigned revision. */
public enum Purpose {
    /** Repairs a GPU by a reset. */
    @JsonProperty("Reset")
    RESET,
    @JsonProperty("RebootToRepair")
    REBOOT_TO_REPAIR,
    /** An admin has asked for the reboot. */
    @JsonProperty("RebootOnRequest")
    REBOOT_ON_REQUEST,
    /** The host cannot reach its target without a reboot. */
    @JsonProperty("RebootForChange")
    REBOOT_FOR_CHANGE,
    /** Takes a canary that had a fault during its soak back to its previous revision. */
    @JsonProperty("Rollback")
    ROLLBACK;

    public boolean reboots() {
        return this != RESET && this != ROLLBACK;
    }

    public boolean repairs() {
        return this == RESET || this == REBOOT_TO_REPAIR;
    }

    /** Whether the host has the same target afterwards. */
    public boolean keepsTarget() {
        return this != ROLLBACK;
    }
}
