/** The record of an open transition, and the label pause that it owns. */
@NullMarked
package dev.gpunode.core.journal;

import org.jspecify.annotations.NullMarked;
