/** A real Kubernetes control plane on loopback. */
@NullMarked
package dev.gpunode.lab.e2e.controlplane;

import org.jspecify.annotations.NullMarked;
