package dev.gpunode.agent.loop;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.operand.VariableValues;

/** The releases with stored format 1 left a mirror that every user could read, with the values of the operands' variables in it. */
final class InheritedState {
    private InheritedState() {}

    /** A mirror that cannot be read is never overwritten, and one with no value is left in its format. */
    static void makePrivate(HostFiles files, HostWriter writer) {
        files.makePrivate(AgentCheckpoint.PATH);
        if (files.text(AgentCheckpoint.PATH).filter(VariableValues::areIn).isEmpty()) {
            return;
        }
        if (!writer.hasClaim()) {
            writer.claim();
        }
        // Read again, because the earlier agent may have written until the claim was ours.
        AgentCheckpoint.read(files.text(AgentCheckpoint.PATH).orElse(null))
                .readable()
                .ifPresent(checkpoint -> files.replacePrivately(AgentCheckpoint.PATH, checkpoint.write()));
    }
}
