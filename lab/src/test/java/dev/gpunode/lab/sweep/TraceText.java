package dev.gpunode.lab.sweep;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Short forms for a trace. */
final class TraceText {
    private TraceText() {}

    static String of(NodeChange change) {
        var parts = new ArrayList<String>();
        change.labels()
                .forEach((key, value) -> parts.add(key.replace(DeployLabels.PREFIX, "deploy.")
                        + value.map(text -> "=" + text).orElse("-")));
        change.annotations()
                .forEach((key, value) -> parts.add(value.filter(text -> key.equals(WellKnownKeys.JOURNAL))
                        .flatMap(text -> Journal.read(text).readable())
                        .map(TraceText::of)
                        .orElse(key.substring(key.indexOf('/') + 1)
                                + value.map(text -> "=" + text).orElse("-"))));
        if (change.taints() != null) {
            parts.add("taints="
                    + change.taints().stream()
                            .map(taint -> taint.getKey() + "=" + taint.getValue())
                            .toList());
        }
        return "patch " + String.join(" ", parts);
    }

    static String of(Journal journal) {
        var progress = journal.progress();
        return "journal(" + journal.id() + " to " + journal.to().revision() + " grant " + journal.grant()
                + (journal.purpose() == null ? "" : " " + journal.purpose())
                + (journal.rebootFrom() == null ? "" : " reboots") + (journal.acting() ? " acting" : "")
                + (progress.rollingBack() ? " back: " + progress.rollbackCause() : "")
                + (progress.lastError() == null ? "" : " " + progress.lastError()) + ")";
    }

    static String of(GpuNodeSpec spec) {
        var grant = spec.grant();
        return "spec " + spec.revision()
                + (grant == null
                        ? ""
                        : " grant " + grant.id() + grant.scope().gpus()
                                + (grant.scope().purpose() == null
                                        ? ""
                                        : " " + grant.scope().purpose()) + (grant.cleared() ? " cleared" : ""))
                + (spec.deferral() == null
                        ? ""
                        : " deferred " + spec.deferral().cause().reason());
    }

    static String of(List<Condition> conditions) {
        return conditions.stream()
                .filter(each -> each.type().endsWith(Condition.READY))
                .map(each -> each.type() + "=" + each.reason())
                .collect(Collectors.joining(" "));
    }

    static String of(AgentReport report) {
        return "report " + report.revision() + (report.converged() ? " converged" : "")
                + (report.serving() ? " serving" : "") + (report.health() == null ? "" : of(report.health()))
                + (report.request() == null
                        ? ""
                        : " requests " + report.request().gpus() + report.plan())
                + report.blockers().stream()
                        .map(blocker -> " " + blocker.reason() + ": " + Messages.clip(blocker.message(), 150))
                        .collect(Collectors.joining());
    }

    private static String of(HealthReport health) {
        return health.faults().stream()
                        .map(fault -> " [" + fault.name() + " on " + fault.device() + "]")
                        .collect(Collectors.joining())
                + health.repairs().stream()
                        .map(repair -> " " + repair.purpose() + "=" + repair.state())
                        .collect(Collectors.joining())
                + (health.pluginRestarted() == null ? "" : " plugin restarted")
                + (health.soak() == null ? "" : health.soak().failure() == null ? " soaking" : " soak failed");
    }
}
