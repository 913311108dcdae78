package dev.gpunode.core.rollout;

import dev.gpunode.api.StatusReason;
import org.jspecify.annotations.Nullable;

/**
 * What a node would do with a slot of the budget.
 *
 * @param why what holds it; null for a node that can go
 */
public record DrainOutlook(Kind kind, @Nullable StatusReason why) {
    public static final DrainOutlook IDLE = new DrainOutlook(Kind.IDLE, null);
    public static final DrainOutlook BUSY = new DrainOutlook(Kind.BUSY, null);

    /** In the order in which nodes go. */
    public enum Kind {
        /** Nothing has to leave. */
        IDLE,
        /** All that has to leave can be evicted, or is about to stop. */
        BUSY,
        /** Something is left to finish. A taint helps, as it keeps new work away. */
        AWAITED,
        /** Something cannot leave, and a taint would not change that. */
        BLOCKED
    }

    public boolean canGo() {
        return why == null;
    }
}
