/** The GpuNodePolicy resource, which admins write. */
@NullMarked
package dev.gpunode.api.policy;

import org.jspecify.annotations.NullMarked;
