/** Builds the DaemonSets of the operands, and the pods that pull their images. It reads no file except its templates. */
@NullMarked
package dev.gpunode.operator.operands;

import org.jspecify.annotations.NullMarked;
