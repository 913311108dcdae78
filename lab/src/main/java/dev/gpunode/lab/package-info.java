/**
 * Test equipment, which is in no image. Each package has one job.
 *
 * <ul>
 *   <li>{@code simulator} imitates a GPU host, its kubelet and the operands.
 *   <li>{@code sweep}, in the test sources, injects faults into the shipped logic on a simulated clock.
 *   <li>{@code e2e} runs the real programs against real servers.
 *   <li>{@code bench} measures speed and memory.
 *   <li>{@code process} and {@code programs} start, stop and install the programs that the others need.
 * </ul>
 */
@NullMarked
package dev.gpunode.lab;

import org.jspecify.annotations.NullMarked;
