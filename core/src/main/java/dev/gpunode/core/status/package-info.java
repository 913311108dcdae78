/** Builds conditions and a policy's status. */
@NullMarked
package dev.gpunode.core.status;

import org.jspecify.annotations.NullMarked;
