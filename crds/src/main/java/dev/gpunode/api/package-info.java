/** The types and names that both resources share. */
@NullMarked
package dev.gpunode.api;

import org.jspecify.annotations.NullMarked;
