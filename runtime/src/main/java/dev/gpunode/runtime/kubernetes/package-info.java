/** API requests that both the operator and the kubectl plugin make. */
@NullMarked
package dev.gpunode.runtime.kubernetes;

import org.jspecify.annotations.NullMarked;
