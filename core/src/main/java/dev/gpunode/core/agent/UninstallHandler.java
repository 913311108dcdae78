package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** The agent's last work on a host. A restored host loses its state file. On a host that is kept, the operands are set to run without the agent. */
record UninstallHandler(Observation observed) {

    /** Returns empty if there is nothing to do, and the agent continues as usual. */
    Optional<Decision> decide() {
        var applied = observed.checkpoint().applied();
        var published = observed.published();
        if (applied != null && isRestoredAndReleased(applied)) {
            // The report replaces a missing state file, so it must show the restored target first.
            boolean reported = published == null || applied.equals(published.applied());
            return Optional.of(reported ? new Decision.DeleteCheckpoint() : AgentReports.blocked(observed, List.of()));
        }
        boolean uninstalling = observed.spec().equals(GpuNodeSpec.UNINSTALLING);
        boolean hasOperands = !Operand.allOf(applied).isEmpty();
        var settings = uninstalling && applied != null && hasOperands
                ? observed.readiness(applied).unattendedSettings()
                : null;
        // An uninstall deletes the GpuNode last. A missing GpuNode therefore does not mean that gpunode is back.
        if ((uninstalling || published != null)
                && !Objects.equals(settings, observed.host().markers().get(DriverFiles.UNATTENDED))) {
            return Optional.of(new Decision.SetMarkers(List.of(new Decision.Marker(DriverFiles.UNATTENDED, settings))));
        }
        if (!uninstalling) {
            return Optional.empty();
        }
        var message = "gpunode is being uninstalled, and makes no more changes to " + observed.where() + ".";
        return Optional.of(AgentReports.blocked(observed, List.of(StatusReason.of(Reason.LEFT, message))));
    }

    private boolean isRestoredAndReleased(ResolvedTarget applied) {
        boolean released = applied.assignment().restores() && observed.spec().assignment() == null;
        boolean settled = observed.stored().readable().isPresent()
                && !observed.checkpoint().hasPendingRestore();
        return released && settled && !mayBePausedAgain();
    }

    /** A tool that paused a label during our pause writes our pause value back. Only the state file knows the value before that. */
    private boolean mayBePausedAgain() {
        var foreign = LabelPause.foreign(observed.node().labels());
        return observed.checkpoint().labels().keySet().stream().anyMatch(foreign::containsKey);
    }
}
