/** A cluster with real kubelets and containerd, whose nodes show the agent a simulated host. It needs root. */
@NullMarked
package dev.gpunode.lab.e2e.realcluster;

import org.jspecify.annotations.NullMarked;
