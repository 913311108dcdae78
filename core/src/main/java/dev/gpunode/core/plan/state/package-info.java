/** The inputs of a plan: the state that the host should have, the state that it last had, and its state in the cluster. */
@NullMarked
package dev.gpunode.core.plan.state;

import org.jspecify.annotations.NullMarked;
