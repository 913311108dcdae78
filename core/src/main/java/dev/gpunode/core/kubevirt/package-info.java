/** What KubeVirt must be told before a VM can ask for a node's devices. */
@NullMarked
package dev.gpunode.core.kubevirt;

import org.jspecify.annotations.NullMarked;
