/** A change from containers to passthrough, shown step by step in its own lab. */
@NullMarked
package dev.gpunode.lab.e2e.demo;

import org.jspecify.annotations.NullMarked;
