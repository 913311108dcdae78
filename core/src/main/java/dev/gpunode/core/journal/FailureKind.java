package dev.gpunode.core.journal;

/** Why a transition failed. The names are stored in the journal and in the state file. */
public enum FailureKind {
    /** A host write failed on every attempt, or a step had to be repeated too often. */
    STEP_FAILED(true),
    /** The deadline passed, or a workload was in the way of a rollback. */
    TIMED_OUT(true),
    /** The host rebooted twice during the host steps. */
    REBOOTS(true),
    IMAGE_PULL_FAILED(true),
    OPERAND_CRASHED(false),
    /** The validator's container could not use the GPUs. */
    VALIDATION_FAILED(false),
    /** The validator's container did not start before the deadline. */
    VALIDATION_TIMED_OUT(true),
    /** The GPU does not support the MIG profiles or vGPU types. */
    UNSUPPORTED_PROFILE(false),
    /** A GPU of the canary had a fault during the soak. */
    GPU_FAULT(false),
    /** Someone enabled a paused label before the first host step. */
    LABEL_REENABLED(false),
    /** The policy no longer asks for the change. The revision itself has not failed. */
    SUPERSEDED(true),
    /** Stored format 1 recorded the cause only as text, and the text tells no other kind. */
    UNCLASSIFIED(false);

    private final boolean temporary;

    FailureKind(boolean temporary) {
        this.temporary = temporary;
    }

    /** Whether the cause may go away, so that the change is worth another try. */
    public boolean isTemporary() {
        return temporary;
    }
}
