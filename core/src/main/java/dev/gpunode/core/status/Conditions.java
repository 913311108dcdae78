package dev.gpunode.core.status;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Builds conditions as kstatus reads them. A condition's time changes only with its status. */
public record Conditions(List<Condition> earlier, long generation, Instant now) {

    /** The types that the operator sets only some of the time, and so must also be able to remove. */
    private static final Set<String> OCCASIONAL = Set.of(
            KubeVirtConditions.PERMITTED,
            KubeVirtConditions.KEEPS_VGPUS,
            KubeVirtConditions.BOUND,
            KubeVirtConditions.ADVERTISED,
            WaitingTemplates.UP_TO_DATE);

    /** Ready, and at most one of Reconciling and Stalled. */
    public List<Condition> from(StatusReason finding) {
        var reason = finding.reason();
        boolean ready = reason == Reason.CONVERGED || reason == Reason.NO_POLICY;
        return List.of(
                one(Condition.READY, ready, finding),
                brief(Condition.RECONCILING, !ready && !reason.needsAdmin(), finding),
                brief(Condition.STALLED, reason.needsAdmin(), finding));
    }

    public Condition one(String type, boolean holds, StatusReason finding) {
        var since = Condition.find(earlier, type)
                .filter(before -> before.isTrue() == holds)
                .map(Condition::lastTransitionTime)
                .orElse(now.truncatedTo(ChronoUnit.SECONDS));
        return new Condition(
                type, holds ? "True" : "False", finding.reason().toString(), finding.message(), generation, since);
    }

    /** The operator's own conditions, and then, unchanged, those that a later release or another controller wrote. */
    public List<Condition> withOthers(List<Condition> own) {
        return Stream.concat(
                        own.stream(),
                        earlier.stream()
                                .filter(other -> !OCCASIONAL.contains(other.type())
                                        && Condition.find(own, other.type()).isEmpty()))
                .toList();
    }

    private Condition brief(String type, boolean holds, StatusReason finding) {
        return one(type, holds, holds ? finding : StatusReason.of(finding.reason(), ""));
    }
}
