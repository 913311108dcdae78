/** What a policy's earlier revisions were, and how each fared. */
@NullMarked
package dev.gpunode.core.history;

import org.jspecify.annotations.NullMarked;
