/** Reads a policy from a file, with the verdicts and defaults that the API server would give it. */
@NullMarked
package dev.gpunode.core.input;

import org.jspecify.annotations.NullMarked;
