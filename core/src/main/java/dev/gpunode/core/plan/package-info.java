/** From a target and a host to steps or blockers. No I/O. */
@NullMarked
package dev.gpunode.core.plan;

import org.jspecify.annotations.NullMarked;
