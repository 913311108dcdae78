/** Versioned JSON records that outlive the program that wrote them. */
@NullMarked
package dev.gpunode.core.stored;

import org.jspecify.annotations.NullMarked;
