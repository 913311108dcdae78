/**
 * Compares a host with a target, and gives the steps to reach it or the reasons why it cannot be reached. It does no I/O.
 * Start with {@link dev.gpunode.core.plan.Planner}.
 */
@NullMarked
package dev.gpunode.core.plan;

import org.jspecify.annotations.NullMarked;
