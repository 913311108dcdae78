/** The demo: a takeover, a killed agent, a bad driver and a repaired GPU, shown step by step in its own lab. */
@NullMarked
package dev.gpunode.lab.e2e.demo;

import org.jspecify.annotations.NullMarked;
