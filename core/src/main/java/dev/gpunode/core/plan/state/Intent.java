package dev.gpunode.core.plan.state;

/** Why a host is being changed. */
public enum Intent {
    /** To reach a new revision. Its driver, toolkit and validator must become ready before the transition succeeds. */
    APPLY,
    /** To reset a GPU or reboot the host, and then bring it back into service. It waits for the operands, as a new revision does. */
    REMEDIATE,
    /** To return to the applied target, as after a reboot. It waits for no pod, because there is nothing to roll back to. */
    REAPPLY,
    /** To roll back to where the transition began, including driver overrides and unbind locks. */
    REVERT;

    /** Whether the driver, the toolkit and the validator must become ready. */
    public boolean awaitsOperands() {
        return this == APPLY || this == REMEDIATE;
    }
}
