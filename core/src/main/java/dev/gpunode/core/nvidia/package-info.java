/** What is NVIDIA's: ids, modules, services, device nodes and paths. No I/O. */
@NullMarked
package dev.gpunode.core.nvidia;

import org.jspecify.annotations.NullMarked;
