/** Converts the settings of NVIDIA's GPU Operator into policies. This package does no I/O. */
@NullMarked
package dev.gpunode.cli.migration;

import org.jspecify.annotations.NullMarked;
