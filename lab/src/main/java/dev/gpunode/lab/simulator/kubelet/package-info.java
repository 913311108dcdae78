/** The simulated kubelet. */
@NullMarked
package dev.gpunode.lab.simulator.kubelet;

import org.jspecify.annotations.NullMarked;
