package dev.gpunode.core.agent;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.plan.HostWrite;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The one thing to do next. */
public sealed interface Decision {
    /** Decide again, with an inspection of the host. */
    record Inspect() implements Decision {}

    record Save(AgentCheckpoint checkpoint) implements Decision {}

    /** Opens or updates the journal, conditionally on the Node that was read. */
    record Patch(NodeChange change, String purpose) implements Decision {}

    /** Publishes the outcome, and only then restores the labels and removes the journal. */
    record Restore(NodeChange change, AgentReport report) implements Decision {}

    /** Writes a readiness marker, or with no text removes it. */
    record Mark(String name, @Nullable String text) implements Decision {}

    /** Gives each device node its link in /dev/char. */
    record LinkDevices(List<DeviceFiles.Node> nodes) implements Decision {}

    /** Removes the mirror. */
    record Forget() implements Decision {}

    record Write(HostWrite write) implements Decision {}

    /**
     * Nothing to do but say how things stand.
     *
     * @param busy a transition is open, so the host is worth watching closely
     * @param rehearsal what has to succeed before the report is published
     */
    record Report(
            AgentReport report, boolean busy, @Nullable Rehearsal rehearsal) implements Decision {
        public Report(AgentReport report, boolean busy) {
            this(report, busy, null);
        }
    }

    /** The first two writes of a transition. The mirror is saved, and the pause is sent as a dry run, before a grant is asked for. */
    record Rehearsal(AgentCheckpoint checkpoint, NodeChange pause) {}
}
