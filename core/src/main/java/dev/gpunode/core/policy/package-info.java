/** Conclusions about a policy that several other packages need. */
@NullMarked
package dev.gpunode.core.policy;

import org.jspecify.annotations.NullMarked;
