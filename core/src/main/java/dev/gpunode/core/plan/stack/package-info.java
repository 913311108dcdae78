/** Decides who provides the driver and the container toolkit on a host, and how GPUs get into containers. */
@NullMarked
package dev.gpunode.core.plan.stack;

import org.jspecify.annotations.NullMarked;
