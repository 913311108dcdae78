/** Plans and validates the MIG instances and vGPUs of one GPU. */
@NullMarked
package dev.gpunode.core.plan.partition;

import org.jspecify.annotations.NullMarked;
