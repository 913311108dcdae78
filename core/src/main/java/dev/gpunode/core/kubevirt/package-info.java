/** Checks and edits the KubeVirt settings that a VM needs in order to use a node's devices. */
@NullMarked
package dev.gpunode.core.kubevirt;

import org.jspecify.annotations.NullMarked;
