/** Finds the nodes that have GPUs, with one short pod on each new node. Start with {@link DiscoveryQueue}. */
@NullMarked
package dev.gpunode.core.discovery;

import org.jspecify.annotations.NullMarked;
