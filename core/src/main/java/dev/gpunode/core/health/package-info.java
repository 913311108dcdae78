/** Turns what a host shows into faults, and decides how to repair them. */
@NullMarked
package dev.gpunode.core.health;

import org.jspecify.annotations.NullMarked;
