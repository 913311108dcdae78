/** The operator's half of the transition protocol: from one node's state to one effect. No I/O. */
@NullMarked
package dev.gpunode.core.node;

import org.jspecify.annotations.NullMarked;
