/** A local cluster with simulated GPU hosts, as a Java class and as the {@code gpunode-lab} command. */
@NullMarked
package dev.gpunode.lab.e2e.local;

import org.jspecify.annotations.NullMarked;
