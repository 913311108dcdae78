/** The journal, which records an open transition, and the typed causes of a failure. */
@NullMarked
package dev.gpunode.core.journal;

import org.jspecify.annotations.NullMarked;
