/** Which policy governs which node. No I/O. */
@NullMarked
package dev.gpunode.core.fleet;

import org.jspecify.annotations.NullMarked;
