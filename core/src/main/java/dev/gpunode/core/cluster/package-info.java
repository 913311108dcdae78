/** Nodes and pods, reduced to the facts that decisions need. */
@NullMarked
package dev.gpunode.core.cluster;

import org.jspecify.annotations.NullMarked;
