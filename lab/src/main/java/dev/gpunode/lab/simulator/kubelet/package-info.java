/**
 * The kubelet's rules: image pulls, restarts with back-off, advertised devices and their assignment to pods. They use no
 * API server and no real clock, so the end-to-end tests and the sweep both run them.
 */
@NullMarked
package dev.gpunode.lab.simulator.kubelet;

import org.jspecify.annotations.NullMarked;
