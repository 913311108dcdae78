package dev.gpunode.agent.loop;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.core.operand.VariableValues;

/** Writes the agent's state file, which only root may read. */
final class StateFile {
    private final HostFiles files;
    private final HostWriter writer;
    private boolean secured;

    StateFile(HostFiles files, HostWriter writer) {
        this.files = files;
        this.writer = writer;
    }

    void save(AgentCheckpoint checkpoint) {
        claimHost();
        files.replacePrivately(AgentCheckpoint.PATH, checkpoint.write());
    }

    /** The receipt of the last reset goes first, because nothing would remove it after the state file. */
    void delete() {
        if (files.exists(ResetReceipt.PATH)) {
            files.remove(ResetReceipt.PATH);
        }
        files.remove(AgentCheckpoint.PATH);
        if (files.list(AgentCheckpoint.DIRECTORY).isEmpty()) {
            files.remove(AgentCheckpoint.DIRECTORY);
        }
    }

    /**
     * Releases with stored format 1 left a file that every user could read, with the values of the operands' environment variables in it.
     * A file with no such value keeps its format, and a file that cannot be read is never overwritten.
     */
    void secureOnce() {
        if (secured) {
            return;
        }
        files.makePrivate(AgentCheckpoint.PATH);
        if (files.text(AgentCheckpoint.PATH).filter(VariableValues::areIn).isPresent()) {
            claimHost();
            // The file is read again, because the earlier agent could write to it until this one had the claim.
            var text = files.text(AgentCheckpoint.PATH).orElse(null);
            AgentCheckpoint.read(text).readable().ifPresent(this::save);
        }
        secured = true;
    }

    private void claimHost() {
        if (!writer.hasClaim()) {
            writer.claim();
        }
    }
}
