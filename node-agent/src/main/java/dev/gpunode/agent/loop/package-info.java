/** The agent's loop, and its client for the API server. */
@NullMarked
package dev.gpunode.agent.loop;

import org.jspecify.annotations.NullMarked;
