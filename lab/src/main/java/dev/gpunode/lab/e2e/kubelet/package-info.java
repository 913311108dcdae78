/** Connects the simulated kubelet to a real API server: it watches pods, and writes their status and the Node. */
@NullMarked
package dev.gpunode.lab.e2e.kubelet;

import org.jspecify.annotations.NullMarked;
