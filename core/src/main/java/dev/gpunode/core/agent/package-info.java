/** The agent's half of a transition. AgentStateMachine turns one Observation into one Decision, with no I/O. */
@NullMarked
package dev.gpunode.core.agent;

import org.jspecify.annotations.NullMarked;
