package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Warnings;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Builds the agent's report. Nothing in it ticks, so an unchanged node is never written. */
public final class AgentReports {
    /** A wait shorter than this is part of any transition, and is not worth an admin's attention. */
    static final Duration ORDINARY_WAIT = Duration.ofSeconds(5);

    private AgentReports() {}

    /** The host matches its target, which counts only once the node also delivers it. */
    static Decision inPlace(Observation observed) {
        var shortfall = new OrphanedPauses(observed)
                .finding()
                .or(() -> unavailableReason(observed))
                .or(() -> Optional.ofNullable(observed.checkpoint().applied())
                        .flatMap(applied -> observed.service(applied).degradedReason()));
        var published = observed.published();
        if (published != null
                && shortfall
                        .filter(found -> isStarting(found, observed, published))
                        .isPresent()) {
            return new Decision.Report(published, true);
        }
        return new Decision.Report(
                report(
                        observed,
                        observed.spec().revision(),
                        shortfall.isEmpty(),
                        null,
                        List.of(),
                        shortfall.stream().toList()),
                false);
    }

    /** Whether it is only that the pods are coming back after a transition, whose closing report still says all there is to say. */
    private static boolean isStarting(StatusReason shortfall, Observation observed, AgentReport published) {
        var history = observed.checkpoint().history();
        return (shortfall.reason() == Reason.OPERAND_NOT_READY || shortfall.reason() == Reason.NOT_ADVERTISED)
                && !published.serving()
                && published.blockers().isEmpty()
                && Objects.equals(published.revision(), observed.spec().revision())
                && published.history().equals(history)
                && history.stream()
                        .anyMatch(past -> observed.now().isBefore(past.endedAt().plus(ORDINARY_WAIT)));
    }

    /** A rollback ends before the old driver is up again, so a failure is followed by whatever is still missing. */
    static Decision blocked(Observation observed, List<StatusReason> causes) {
        var unavailableReason = unavailableReason(observed)
                .filter(found -> causes.stream()
                        .anyMatch(cause -> cause.reason() == Reason.TRANSITION_FAILED
                                || cause.reason() == Reason.VALIDATION_FAILED));
        var blockers = Stream.concat(causes.stream(), unavailableReason.map(List::of).orElse(List.of()).stream())
                .toList();
        return new Decision.Report(
                report(observed, observed.spec().revision(), false, null, List.of(), blockers), false);
    }

    static Decision requesting(Observation observed, DisruptionRequest request, List<Step> steps, Journal draft) {
        var plan = steps.stream().map(Step::describe).toList();
        return new Decision.Report(
                report(observed, observed.spec().revision(), false, request, plan, List.of())
                        .withNext(draft.to()),
                false,
                observed.spec().grant() == null
                        ? new Decision.Rehearsal(observed.checkpoint(), LabelPause.pause(draft))
                        : null);
    }

    /** Acknowledges the journal's revision, not the spec's, which may have moved on. */
    static AgentReport during(Observation observed, Journal journal, List<StatusReason> blockers) {
        var plan = observed.published() == null
                ? List.<String>of()
                : observed.published().plan();
        return report(observed, journal.to().revision(), false, null, plan, blockers);
    }

    /** For a pass that failed: what was last known, with the trouble in place of any claim. */
    public static AgentReport troubled(@Nullable AgentReport last, String bootId, StatusReason trouble) {
        return last == null
                ? new AgentReport(
                        null,
                        bootId,
                        false,
                        false,
                        true,
                        List.of(),
                        "unknown",
                        null,
                        List.of(),
                        null,
                        null,
                        List.of(),
                        List.of(trouble),
                        List.of())
                : new AgentReport(
                                last.revision(),
                                bootId,
                                false,
                                last.halfChanged(),
                                last.serving(),
                                last.failed(),
                                last.summary(),
                                last.driverVersion(),
                                last.gpus(),
                                last.applied(),
                                last.request(),
                                last.plan(),
                                List.of(trouble),
                                last.history())
                        .withWarnings(last.warnings())
                        .withNext(last.next());
    }

    private static AgentReport report(
            Observation observed,
            @Nullable String revision,
            boolean converged,
            @Nullable DisruptionRequest request,
            List<String> plan,
            List<StatusReason> blockers) {
        var checkpoint = observed.checkpoint();
        var gpus = observed.host().inventory();
        return new AgentReport(
                        revision,
                        observed.node().bootId(),
                        converged,
                        checkpoint.failedRollback().isPresent(),
                        !observed.node().hasJournal()
                                && unavailableReason(observed).isEmpty(),
                        checkpoint.failures().stream().map(Failure::revision).toList(),
                        summary(gpus),
                        observed.host().driverVersion(),
                        gpus,
                        checkpoint.applied(),
                        request,
                        plan,
                        blockers,
                        checkpoint.history())
                .withWarnings(warnings(observed, revision));
    }

    /** A transition stops and starts things on the host, so the warnings that it began with stand until it ends. */
    private static List<StatusReason> warnings(Observation observed, @Nullable String revision) {
        var published = observed.published();
        if (observed.node().hasJournal() && published != null && Objects.equals(published.revision(), revision)) {
            return published.warnings();
        }
        var assignment = observed.spec().assignment();
        return assignment == null
                ? List.of()
                : Warnings.of(
                        observed.where(),
                        observed.host(),
                        observed.checkpoint().past(observed.host()),
                        observed.cluster(),
                        assignment);
    }

    private static Optional<StatusReason> unavailableReason(Observation observed) {
        return Optional.ofNullable(observed.checkpoint().applied())
                .flatMap(applied -> observed.service(applied)
                        .unavailableReason(observed.node().gpuResources()));
    }

    private static String summary(List<GpuInfo> gpus) {
        var kinds = new LinkedHashMap<String, Integer>();
        gpus.forEach(gpu -> kinds.merge(
                gpu.deviceId() + (gpu.driver() == null ? " unbound" : " on " + gpu.driver()), 1, Integer::sum));

        return gpus.isEmpty()
                ? "none"
                : String.join(
                        ", ",
                        kinds.entrySet().stream()
                                .map(kind -> kind.getValue() + "x " + kind.getKey())
                                .toList());
    }
}
