/** The commands of {@code kubectl gpunode}. Each parses its options, computes a result and prints it. */
@NullMarked
package dev.gpunode.cli;

import org.jspecify.annotations.NullMarked;
