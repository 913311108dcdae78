/** The programs of NVIDIA's that run on a GPU node, resolved to one revision each. */
@NullMarked
package dev.gpunode.core.operand;

import org.jspecify.annotations.NullMarked;
