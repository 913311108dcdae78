/** The results that the commands compute from a snapshot of the cluster. This package does no I/O. */
@NullMarked
package dev.gpunode.cli.fleet;

import org.jspecify.annotations.NullMarked;
