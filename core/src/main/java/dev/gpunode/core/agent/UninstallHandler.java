package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.operand.Operand;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** What the agent does last on a host: it forgets one that was restored, and lets the operands of one that is kept run without it. */
record UninstallHandler(Observation observed) {
    /** Empty while there is nothing to do, and the agent is to carry on. */
    Optional<Decision> decide() {
        var applied = observed.checkpoint().applied();
        var published = observed.published();
        // The report stands in for a missing mirror, so it must already say the same.
        if (applied != null
                && applied.assignment().restores()
                && observed.spec().assignment() == null
                && observed.stored().readable().isPresent()
                && !observed.checkpoint().owesARestore()
                && !mayBePausedAgain()) {
            return Optional.of(
                    published == null || applied.equals(published.applied())
                            ? new Decision.Forget()
                            : AgentReports.blocked(observed, List.of()));
        }
        boolean uninstalling = observed.spec().equals(GpuNodeSpec.UNINSTALLING);
        var wanted = uninstalling && applied != null && !Operand.allOf(applied).isEmpty()
                ? observed.service(applied).unattendedSettings()
                : null;
        // The GpuNode goes last of all, and its going is no sign that gpunode is back.
        if ((uninstalling || published != null)
                && !Objects.equals(wanted, observed.host().markers().get(DriverFiles.UNATTENDED))) {
            return Optional.of(new Decision.Mark(DriverFiles.UNATTENDED, wanted));
        }
        return uninstalling
                ? Optional.of(AgentReports.blocked(
                        observed,
                        List.of(StatusReason.of(
                                Reason.LEFT,
                                "gpunode is being uninstalled, and changes nothing more on " + observed.where()
                                        + "."))))
                : Optional.empty();
    }

    /** A tool that paused on top of us puts our value back when it is done, and only the mirror knows the one before. */
    private boolean mayBePausedAgain() {
        return !Collections.disjoint(
                LabelPause.foreign(observed.node().labels()).keySet(),
                observed.checkpoint().labels().keySet());
    }
}
