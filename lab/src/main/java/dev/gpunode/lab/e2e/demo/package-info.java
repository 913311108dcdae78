/** The main job, shown step by step on a lab of its own. */
@NullMarked
package dev.gpunode.lab.e2e.demo;

import org.jspecify.annotations.NullMarked;
