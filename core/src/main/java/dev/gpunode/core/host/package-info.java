/** Immutable facts about a host. No I/O. */
@NullMarked
package dev.gpunode.core.host;

import org.jspecify.annotations.NullMarked;
