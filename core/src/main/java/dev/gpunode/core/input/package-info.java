/** Parses and validates the YAML and JSON that users write. */
@NullMarked
package dev.gpunode.core.input;

import org.jspecify.annotations.NullMarked;
