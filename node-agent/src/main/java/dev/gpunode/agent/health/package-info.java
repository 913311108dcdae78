/** Reads the health of a host from its kernel log, nvidia-smi and sysfs. */
@NullMarked
package dev.gpunode.agent.health;

import org.jspecify.annotations.NullMarked;
