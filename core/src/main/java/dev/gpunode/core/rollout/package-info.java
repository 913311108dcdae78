/** Decides which nodes may be disrupted next. Start with {@link RolloutScheduler}. */
@NullMarked
package dev.gpunode.core.rollout;

import org.jspecify.annotations.NullMarked;
