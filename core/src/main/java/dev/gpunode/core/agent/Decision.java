package dev.gpunode.core.agent;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.plan.step.HostWrite;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The one thing that the agent does next. */
public sealed interface Decision {

    /** Calls the handler's method for this kind of decision. */
    void accept(Handler handler);

    /** Returns the same decision, with an edit of the report that it publishes, if it publishes one. */
    default Decision mapReport(UnaryOperator<AgentReport> edit) {
        if (this instanceof Report report) {
            return new Report(edit.apply(report.report), report.busy, report.trial);
        }
        return this instanceof CloseJournal close ? new CloseJournal(close.change, edit.apply(close.report)) : this;
    }

    /** Carries out decisions. A new kind of decision needs a method here, so every handler has to implement it. */
    interface Handler {
        void inspect();

        void save(AgentCheckpoint checkpoint);

        void deleteCheckpoint();

        void patch(NodeChange change, String purpose);

        void closeJournal(NodeChange change, AgentReport report);

        void setMarker(String name, @Nullable String text);

        void linkDevices(List<DeviceFiles.Node> nodes);

        void write(HostWrite write);

        void reboot();

        void report(Report report);
    }

    /** Reads which processes and pods use the GPUs, and decides again. */
    record Inspect() implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.inspect();
        }
    }

    /** Writes the state file. */
    record Save(AgentCheckpoint checkpoint) implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.save(checkpoint);
        }
    }

    /** Removes the state file. */
    record DeleteCheckpoint() implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.deleteCheckpoint();
        }
    }

    /** Changes the journal or labels, on condition that the Node is still the one that was read. The purpose is for the log. */
    record Patch(NodeChange change, String purpose) implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.patch(change, purpose);
        }
    }

    /** Publishes the outcome, and only then restores the labels and removes the journal. */
    record CloseJournal(NodeChange change, AgentReport report) implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.closeJournal(change, report);
        }
    }

    /** Writes and removes validation markers, one after another. */
    record SetMarkers(List<Marker> markers) implements Decision {
        @Override
        public void accept(Handler handler) {
            markers.forEach(marker -> handler.setMarker(marker.name, marker.text));
        }
    }

    /** A marker and the content of its file. A null text means that there must be no such file. */
    record Marker(String name, @Nullable String text) {}

    /** Creates the link in /dev/char for each device node. */
    record LinkDevices(List<DeviceFiles.Node> nodes) implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.linkDevices(nodes);
        }
    }

    /** Starts one sysfs write or one program on the host. */
    record Write(HostWrite write) implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.write(write);
        }
    }

    /** Asks the host's init process for a reboot. Unlike a write, it does not wait for the host lock, because a reboot is what ends a blocked write. */
    record Reboot() implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.reboot();
        }
    }

    /**
     * Changes nothing, and publishes the state of the node.
     *
     * @param busy whether a transition is under way, so that the agent should read the host again soon
     * @param trial the writes that must succeed before the report is published
     */
    record Report(
            AgentReport report, boolean busy, @Nullable TrialWrites trial) implements Decision {
        @Override
        public void accept(Handler handler) {
            handler.report(this);
        }
    }

    /** The first two writes of a transition. Before it asks for a grant, the agent saves the state file and sends the pause as a dry run. */
    record TrialWrites(AgentCheckpoint checkpoint, NodeChange pause) {}
}
