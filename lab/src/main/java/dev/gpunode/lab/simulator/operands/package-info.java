/** Models of what NVIDIA's containers do to a host. Each reads its settings from the operand's real pod template. */
@NullMarked
package dev.gpunode.lab.simulator.operands;

import org.jspecify.annotations.NullMarked;
