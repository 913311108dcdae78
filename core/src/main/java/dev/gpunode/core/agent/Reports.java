package dev.gpunode.core.agent;
import java.util.stream.Stream;

import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Warnings;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Reason;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.Request;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Builds the agent's report. Nothing in it ticks, so an unchanged node is never written. */
public final class Reports {
    /** A wait shorter than this is part of any transition, and is not worth an admin's attention. */
    static final Duration ORDINARY_WAIT = Duration.ofSeconds(5);

    private Reports() {}

    /** The host matches its target, which counts only once the node also delivers it. */
    static Decision inPlace(Facts facts) {
        var shortfall = new Orphans(facts)
                .finding()
                .or(() -> outage(facts))
                .or(() -> Optional.ofNullable(facts.mirror().applied())
                        .flatMap(applied -> facts.service(applied).blemish()));
        var published = facts.published();
        if (published != null
                && shortfall
                        .filter(found -> isStarting(found, facts, published))
                        .isPresent()) {
            return new Decision.Report(published, true);
        }
        return new Decision.Report(
                report(
                        facts,
                        facts.spec().revision(),
                        shortfall.isEmpty(),
                        null,
                        List.of(),
                        shortfall.stream().toList()),
                false);
    }

    /** Whether it is only that the pods are coming back after a transition, whose closing report still says all there is to say. */
    private static boolean isStarting(Finding shortfall, Facts facts, AgentReport published) {
        var history = facts.mirror().history();
        return (shortfall.reason() == Reason.OPERAND_NOT_READY || shortfall.reason() == Reason.NOT_ADVERTISED)
                && !published.serving()
                && published.blockers().isEmpty()
                && Objects.equals(published.revision(), facts.spec().revision())
                && published.history().equals(history)
                && history.stream().anyMatch(past -> facts.now().isBefore(past.endedAt().plus(ORDINARY_WAIT)));
    }

    /** A rollback ends before the old driver is up again, so a failure is followed by whatever is still missing. */
    static Decision blocked(Facts facts, List<Finding> causes) {
        var outage = outage(facts)
                .filter(found -> causes.stream().anyMatch(cause -> cause.reason() == Reason.TRANSITION_FAILED
                                || cause.reason() == Reason.VALIDATION_FAILED));
        var blockers = Stream.concat(causes.stream(), outage.map(List::of).orElse(List.of()).stream()).toList();
        return new Decision.Report(report(facts, facts.spec().revision(), false, null, List.of(), blockers), false);
    }

    static Decision requesting(Facts facts, Request request, List<Step> steps, Journal draft) {
        var plan = steps.stream().map(Step::describe).toList();
        return new Decision.Report(
                report(facts, facts.spec().revision(), false, request, plan, List.of())
                        .withNext(draft.to()),
                false,
                facts.spec().grant() == null ? new Decision.Rehearsal(facts.mirror(), LabelPause.pause(draft)) : null);
    }

    /** Acknowledges the journal's revision, not the spec's, which may have moved on. */
    static AgentReport during(Facts facts, Journal journal, List<Finding> blockers) {
        var plan = facts.published() == null
                ? List.<String>of()
                : facts.published().plan();
        return report(facts, journal.to().revision(), false, null, plan, blockers);
    }

    /** For a pass that failed: what was last known, with the trouble in place of any claim. */
    public static AgentReport troubled(@Nullable AgentReport last, String bootId, Finding trouble) {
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
            Facts facts,
            @Nullable String revision,
            boolean converged,
            @Nullable Request request,
            List<String> plan,
            List<Finding> blockers) {
        var mirror = facts.mirror();
        var gpus = facts.host().inventory();
        return new AgentReport(
                        revision,
                        facts.node().bootId(),
                        converged,
                        mirror.failedRollback().isPresent(),
                        !facts.node().hasJournal() && outage(facts).isEmpty(),
                        mirror.failures().stream().map(Failure::revision).toList(),
                        summary(gpus),
                        facts.host().driverVersion(),
                        gpus,
                        mirror.applied(),
                        request,
                        plan,
                        blockers,
                        mirror.history())
                .withWarnings(warnings(facts, revision));
    }

    /** A transition stops and starts things on the host, so the warnings that it began with stand until it ends. */
    private static List<Finding> warnings(Facts facts, @Nullable String revision) {
        var published = facts.published();
        if (facts.node().hasJournal() && published != null && Objects.equals(published.revision(), revision)) {
            return published.warnings();
        }
        var assignment = facts.spec().assignment();
        return assignment == null
                ? List.of()
                : Warnings.of(
                        facts.where(), facts.host(), facts.mirror().past(facts.host()), facts.cluster(), assignment);
    }

    private static Optional<Finding> outage(Facts facts) {
        return Optional.ofNullable(facts.mirror().applied())
                .flatMap(applied -> facts.service(applied).outage(facts.node().gpuResources()));
    }

    private static String summary(List<GpuInfo> gpus) {
        var kinds = new LinkedHashMap<String, Integer>();
        gpus.forEach(gpu -> kinds.merge(
                gpu.deviceId() + (gpu.driver() == null ? " unbound" : " on " + gpu.driver()), 1, Integer::sum));

        return gpus.isEmpty()
                ? "none"
                : String.join(", ", kinds.entrySet().stream().map(kind -> kind.getValue() + "x " + kind.getKey()).toList());
    }
}
