/** Who may be disrupted next. No I/O. */
@NullMarked
package dev.gpunode.core.rollout;

import org.jspecify.annotations.NullMarked;
