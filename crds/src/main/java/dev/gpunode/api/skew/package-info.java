/** Preserves the fields that a later release of gpunode wrote and this release does not know. */
@NullMarked
package dev.gpunode.api.skew;

import org.jspecify.annotations.NullMarked;
