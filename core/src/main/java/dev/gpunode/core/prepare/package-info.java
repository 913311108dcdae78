/** Decides whether a node's next operands could start, before anything is evicted for them. */
@NullMarked
package dev.gpunode.core.prepare;

import org.jspecify.annotations.NullMarked;
