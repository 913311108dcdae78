/** Previews a policy by running the logic of the operator and the agents. This package does no I/O. */
@NullMarked
package dev.gpunode.cli.preview;

import org.jspecify.annotations.NullMarked;
