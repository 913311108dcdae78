package dev.gpunode.core.status;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import java.util.List;
import java.util.Optional;
import java.util.TreeSet;

/** Reports the nodes that are at a policy's revision, but run older pod templates than this release has. */
public final class WaitingTemplates {
    /** A policy has this condition only while a template is waiting, and it is then False. */
    public static final String UP_TO_DATE = "TemplatesUpToDate";

    private WaitingTemplates() {}

    public static List<OperandKind> on(ManagedNode node, GpuNodePolicy policy) {
        var current = node.applied().filter(applied -> applied.revision().equals(policy.revision()));
        return current.map(TemplateVersions.OF_THIS_RELEASE::waiting).orElse(List.of());
    }

    static Optional<StatusReason> of(GpuNodePolicy policy, FleetSummary nodes) {
        var kinds = new TreeSet<OperandKind>();
        nodes.members().forEach(node -> kinds.addAll(on(node, policy)));
        if (kinds.isEmpty() || policy.leaving()) {
            return Optional.empty();
        }
        var count = Messages.count(nodes.count(node -> !on(node, policy).isEmpty()), "node");
        var cost = kinds.stream().anyMatch(OperandKind::needsDrain) ? "That drains each node." : "That evicts no pod.";
        var message =
                "This release of gpunode has a new pod template for the %s, which is waiting for %s. To roll it out, run: kubectl gpunode rollout restart %s. %s"
                        .formatted(Messages.some(kinds), count, policy.name(), cost);
        return Optional.of(StatusReason.of(Reason.TEMPLATE_WAITING, message));
    }
}
