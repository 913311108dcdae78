/** The chart's pre-delete hook. */
@NullMarked
package dev.gpunode.operator.uninstall;

import org.jspecify.annotations.NullMarked;
