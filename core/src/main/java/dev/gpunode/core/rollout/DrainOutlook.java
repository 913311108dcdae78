package dev.gpunode.core.rollout;

import dev.gpunode.api.StatusReason;
import org.jspecify.annotations.Nullable;

/**
 * What would happen if a node got a slot of the budget now.
 *
 * @param why what delays the drain, or null if the node can be drained now
 */
public record DrainOutlook(Kind kind, @Nullable StatusReason why) {
    public static final DrainOutlook IDLE = new DrainOutlook(Kind.IDLE, null);
    public static final DrainOutlook BUSY = new DrainOutlook(Kind.BUSY, null);

    /** Nodes get their grants in this order. */
    public enum Kind {
        /** No pod must leave. */
        IDLE,
        /** Every pod that must leave can be evicted, or is about to stop. */
        BUSY,
        /** A pod is left to finish. The taint helps, because it keeps new pods away. */
        AWAITED,
        /** A pod cannot leave, and the taint would not change that. */
        BLOCKED
    }

    public boolean canGo() {
        return why == null;
    }
}
