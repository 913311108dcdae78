/** The GpuNode resource, through which the operator and one agent communicate. */
@NullMarked
package dev.gpunode.api.node;

import org.jspecify.annotations.NullMarked;
