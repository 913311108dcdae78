/** Nodes together with their GpuNodes and the policies that govern them. */
@NullMarked
package dev.gpunode.core.fleet;

import org.jspecify.annotations.NullMarked;
