/** The operands, which are the programs that gpunode runs on GPU nodes. {@link OperandKind} lists them. */
@NullMarked
package dev.gpunode.core.operand;

import org.jspecify.annotations.NullMarked;
