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

/** Builds conditions in the form that kstatus reads. The time of a condition changes only when its status changes. */
public record Conditions(List<Condition> earlier, long generation, Instant now) {
    /** The operator sets these types only at times, so it must also remove them. */
    private static final Set<String> OCCASIONAL = Set.of(
            Condition.GPU_HEALTHY,
            KubeVirtConditions.PERMITTED,
            KubeVirtConditions.KEEPS_VGPUS,
            KubeVirtConditions.BOUND,
            KubeVirtConditions.ADVERTISED,
            WaitingTemplates.UP_TO_DATE);

    /** Ready, Reconciling and Stalled. Exactly one of them is True. */
    public List<Condition> from(StatusReason found) {
        var reason = found.reason();
        boolean ready = reason == Reason.CONVERGED || reason == Reason.NO_POLICY;
        return List.of(
                one(Condition.READY, ready, found),
                silentIfFalse(Condition.RECONCILING, !ready && !reason.needsAdmin(), found),
                silentIfFalse(Condition.STALLED, reason.needsAdmin(), found));
    }

    public List<Condition> of(List<KubeVirtConditions.Check> checks) {
        var passed = StatusReason.of(Reason.CONVERGED, "");
        return checks.stream()
                .map(check -> one(
                        check.type(), check.problem().isEmpty(), check.problem().orElse(passed)))
                .toList();
    }

    public Condition one(String type, boolean isTrue, StatusReason found) {
        return with(type, isTrue ? "True" : "False", found);
    }

    public Condition unknown(String type, StatusReason found) {
        return with(type, "Unknown", found);
    }

    private Condition with(String type, String status, StatusReason found) {
        var same =
                Condition.find(earlier, type).filter(before -> before.status().equals(status));
        var since = same.map(Condition::lastTransitionTime).orElse(now.truncatedTo(ChronoUnit.SECONDS));
        return new Condition(type, status, found.reason().toString(), found.message(), generation, since);
    }

    /** Appends the conditions that a later release or another controller wrote. */
    public List<Condition> withOthers(List<Condition> own) {
        var others = earlier.stream()
                .filter(other -> !OCCASIONAL.contains(other.type())
                        && Condition.find(own, other.type()).isEmpty());
        return Stream.concat(own.stream(), others).toList();
    }

    private Condition silentIfFalse(String type, boolean isTrue, StatusReason found) {
        return one(type, isTrue, isTrue ? found : StatusReason.of(found.reason(), ""));
    }
}
