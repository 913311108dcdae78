/** A policy's stored revisions and their outcomes. */
@NullMarked
package dev.gpunode.core.history;

import org.jspecify.annotations.NullMarked;
