/** The steps of a transition, what each one disrupts, and the host writes that carry them out. */
@NullMarked
package dev.gpunode.core.plan.step;

import org.jspecify.annotations.NullMarked;
