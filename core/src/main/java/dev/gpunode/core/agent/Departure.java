package dev.gpunode.core.agent;

import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.operand.Operand;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** What the agent does last on a host: it forgets one that was restored, and lets the operands of one that is kept run without it. */
record Departure(Facts facts) {
    /** Empty while there is nothing to do, and the agent is to carry on. */
    Optional<Decision> decide() {
        var applied = facts.mirror().applied();
        var published = facts.published();
        // The report stands in for a missing mirror, so it must already say the same.
        if (applied != null
                && applied.assignment().restores()
                && facts.spec().assignment() == null
                && facts.stored().readable().isPresent()
                && !facts.mirror().owesARestore()
                && !mayBePausedAgain()) {
            return Optional.of(
                    published == null || applied.equals(published.applied())
                            ? new Decision.Forget()
                            : Reports.blocked(facts, List.of()));
        }
        boolean uninstalling = facts.spec().equals(GpuNodeSpec.UNINSTALLING);
        var wanted = uninstalling && applied != null && !Operand.allOf(applied).isEmpty()
                ? facts.service(applied).unattendedSettings()
                : null;
        // The GpuNode goes last of all, and its going is no sign that gpunode is back.
        if ((uninstalling || published != null)
                && !Objects.equals(wanted, facts.host().markers().get(DriverFiles.UNATTENDED))) {
            return Optional.of(new Decision.Mark(DriverFiles.UNATTENDED, wanted));
        }
        return uninstalling
                ? Optional.of(Reports.blocked(
                        facts,
                        List.of(new Finding(
                                Reason.LEFT,
                                "gpunode is being uninstalled, and changes nothing more on " + facts.where() + "."))))
                : Optional.empty();
    }

    /** A tool that paused on top of us puts our value back when it is done, and only the mirror knows the one before. */
    private boolean mayBePausedAgain() {
        return !Collections.disjoint(
                LabelPause.foreign(facts.node().labels()).keySet(),
                facts.mirror().labels().keySet());
    }
}
