/** The agent's half of the transition protocol: from facts to one effect. No I/O. */
@NullMarked
package dev.gpunode.core.agent;

import org.jspecify.annotations.NullMarked;
