/** The reconcilers' collaborators. They reach the cluster only through {@code ClusterCache} and {@code ClusterClient}. */
@NullMarked
package dev.gpunode.operator.reconcile;

import org.jspecify.annotations.NullMarked;
