package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Builds the agent's report. A report holds no timer or counter that runs by itself, so an unchanged node causes no write. */
public final class AgentReports {
    /** A shorter wait is a normal part of any transition, and is not reported. */
    static final Duration NORMAL_WAIT = Duration.ofSeconds(5);

    private static final AgentReport NOTHING_KNOWN = new AgentReport(
            null, "", false, false, true, List.of(), "unknown", null, List.of(), null, null, List.of(), List.of(),
            List.of(), null, List.of(), null, true, null, null);

    private AgentReports() {}

    /** Reports a host that matches its target. The node has converged only if its operands work too. */
    static Decision inPlace(Observation observed) {
        var applied = observed.checkpoint().applied();
        var problem = new OrphanedPauses(observed).blocker().or(() -> observed.unavailableReason(applied));
        if (problem.isEmpty() && applied != null) {
            problem = observed.readiness(applied).degradedReason();
        }
        var published = observed.published();
        if (published != null && problem.isPresent() && podsAreRestarting(problem.get(), observed, published)) {
            return new Decision.Report(published, true, null);
        }
        return idle(observed, problem.isEmpty(), problem.stream().toList());
    }

    private static Decision idle(Observation observed, boolean converged, List<StatusReason> blockers) {
        var revision = observed.spec().revision();
        return new Decision.Report(report(observed, revision, converged, null, List.of(), blockers), false, null);
    }

    /** Whether the pods are only starting after a transition that has just ended. Its last report is then still accurate. */
    private static boolean podsAreRestarting(StatusReason problem, Observation observed, AgentReport published) {
        var history = observed.checkpoint().history();
        return (problem.reason() == Reason.OPERAND_NOT_READY || problem.reason() == Reason.NOT_ADVERTISED)
                && !published.serving()
                && published.blockers().isEmpty()
                && Objects.equals(published.revision(), observed.spec().revision())
                && published.history().equals(history)
                && history.stream()
                        .anyMatch(past -> observed.now().isBefore(past.endedAt().plus(NORMAL_WAIT)));
    }

    /** A rollback can end before the old driver is running again. So a failure is followed by the reason that the GPUs are unavailable. */
    static Decision blocked(Observation observed, List<StatusReason> causes) {
        var blockers = new ArrayList<>(causes);
        var failures = Set.of(Reason.TRANSITION_FAILED, Reason.VALIDATION_FAILED);
        if (causes.stream().map(StatusReason::reason).anyMatch(failures::contains)) {
            observed.unavailableReason(observed.checkpoint().applied()).ifPresent(blockers::add);
        }
        return idle(observed, false, blockers);
    }

    /** Asks for a grant, in order to open the draft journal. */
    static Decision requesting(Observation observed, DisruptionRequest request, List<String> plan, Journal draft) {
        var report = report(observed, observed.spec().revision(), false, request, plan, List.of())
                .withRequest(request, draft.to());
        var trial = observed.spec().grant() == null
                ? new Decision.TrialWrites(observed.checkpoint(), LabelPause.pause(draft))
                : null;
        return new Decision.Report(report, false, trial);
    }

    /** Reports an open transition. The revision is the journal's, because the spec may have a newer one. */
    static AgentReport during(Observation observed, Journal journal, List<StatusReason> blockers) {
        var published = observed.published();
        List<String> plan = published == null ? List.of() : published.plan();
        return report(observed, journal.to().revision(), false, null, plan, blockers);
    }

    /** Reports a reconcile that has failed. It repeats what was last known, with the error as the only blocker. A request ends with its boot, and so does the knowledge that the node serves its GPUs. */
    public static AgentReport withError(@Nullable AgentReport published, String bootId, StatusReason error) {
        var last = Objects.requireNonNullElse(published, NOTHING_KNOWN);
        boolean rebooted = published != null && !published.bootId().equals(bootId);
        return new AgentReport(
                last.revision(),
                bootId,
                false,
                last.halfChanged(),
                last.serving() && !rebooted,
                last.failed(),
                last.summary(),
                last.driverVersion(),
                last.gpus(),
                last.applied(),
                rebooted ? null : last.request(),
                rebooted ? List.of() : last.plan(),
                List.of(error),
                last.history(),
                null,
                last.warnings(),
                rebooted ? null : last.next(),
                true,
                last.features(),
                last.health());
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
        boolean halfChanged = checkpoint.failures().stream().anyMatch(Failure::halfChanged);
        boolean serving = !observed.node().hasJournal()
                && observed.unavailableReason(checkpoint.applied()).isEmpty();
        return new AgentReport(
                revision,
                observed.node().bootId(),
                converged,
                halfChanged,
                serving,
                checkpoint.failedRevisions(),
                summary(gpus),
                observed.host().driverVersion(),
                gpus,
                checkpoint.applied(),
                request,
                plan,
                blockers,
                checkpoint.history(),
                null,
                warnings(observed, revision),
                null,
                true,
                null,
                null);
    }

    /** A transition stops and starts things on the host, so the warnings from its start are kept until it ends. */
    private static List<StatusReason> warnings(Observation observed, @Nullable String revision) {
        var published = observed.published();
        if (observed.node().hasJournal() && published != null && Objects.equals(published.revision(), revision)) {
            return published.warnings();
        }
        var assignment = observed.spec().assignment();
        return assignment == null ? List.of() : observed.planner().warnings(assignment);
    }

    /**
     * Summarizes the GPUs in one line. The same GPUs always give the same line.
     *
     * @implNote Rule: report-has-no-clock
     */
    static String summary(List<GpuInfo> gpus) {
        var counts = new LinkedHashMap<String, Integer>();
        for (var gpu : gpus) {
            counts.merge(
                    gpu.modelOrId() + (gpu.driver() == null ? " unbound" : " on " + gpu.driver()), 1, Integer::sum);
        }
        return gpus.isEmpty() ? "none" : Messages.counts(counts);
    }
}
