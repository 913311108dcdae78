/** A simulated GPU host: a kernel's rules, the directory tree that shows its state, and stand-in host programs. */
@NullMarked
package dev.gpunode.lab.simulator.host;

import org.jspecify.annotations.NullMarked;
