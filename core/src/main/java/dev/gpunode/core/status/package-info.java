/** Conditions and summaries. No I/O. */
@NullMarked
package dev.gpunode.core.status;

import org.jspecify.annotations.NullMarked;
