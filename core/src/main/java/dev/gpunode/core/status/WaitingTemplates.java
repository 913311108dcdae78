package dev.gpunode.core.status;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import java.util.List;
import java.util.Optional;

/** Says when nodes at a policy's revision run older pod templates than this release has. */
public final class WaitingTemplates {
    /** The condition's type. A policy has it only while a template is waiting, and it is then False. */
    public static final String UP_TO_DATE = "TemplatesUpToDate";

    private WaitingTemplates() {}

    public static List<OperandKind> on(ManagedNode member, GpuNodePolicy policy) {
        return member.report()
                .map(AgentReport::applied)
                .filter(applied -> applied.revision().equals(policy.revision()))
                .map(TemplateVersions.OF_THIS_RELEASE::waiting)
                .orElse(List.of());
    }

    public static Optional<StatusReason> of(GpuNodePolicy policy, FleetSummary nodes) {
        var kinds = nodes.members().stream()
                .flatMap(member -> on(member, policy).stream())
                .distinct()
                .sorted()
                .toList();
        if (kinds.isEmpty() || policy.leaving()) {
            return Optional.empty();
        }
        int count = nodes.count(member -> !on(member, policy).isEmpty());
        var cost = kinds.stream().anyMatch(OperandKind::needsDrain) ? "That drains each node." : "That evicts no pod.";
        return Optional.of(StatusReason.of(
                Reason.TEMPLATE_WAITING,
                "This release of gpunode has a new pod template for the " + Messages.some(kinds)
                        + ", which is waiting for "
                        + Messages.count(count, "node") + ". To roll it out, run: kubectl gpunode rollout restart "
                        + policy.name() + ". " + cost));
    }
}
