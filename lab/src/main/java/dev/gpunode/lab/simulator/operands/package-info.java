/** Imitations of what NVIDIA's images, and the scripts that start them, do to a host. */
@NullMarked
package dev.gpunode.lab.simulator.operands;

import org.jspecify.annotations.NullMarked;
