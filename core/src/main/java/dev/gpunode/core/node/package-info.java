/** The operator's half of a transition. Start with {@link NodeStateMachine}. */
@NullMarked
package dev.gpunode.core.node;

import org.jspecify.annotations.NullMarked;
