package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import java.time.Instant;
import java.util.List;

/**
 * What {@code rollout restart} replaces.
 *
 * @param operands those whose pod template is waiting
 * @param nodes the nodes on which one is waiting
 */
public record RolloutRestart(String policy, List<OperandKind> operands, List<String> nodes) implements CommandResult {
    public static RolloutRestart of(ClusterSnapshot fleet, GpuNodePolicy policy) {
        var members = fleet.membersOf(policy).stream()
                .filter(member -> !waitingOn(member).isEmpty())
                .toList();
        return new RolloutRestart(
                policy.name(),
                members.stream()
                        .flatMap(member -> waitingOn(member).stream())
                        .distinct()
                        .sorted()
                        .toList(),
                members.stream().map(ManagedNode::name).toList());
    }

    public static String patch(Instant now) {
        return "{\"spec\":{\"restartedAt\":\"" + now + "\"}}";
    }

    private static List<OperandKind> waitingOn(ManagedNode member) {
        return member.report()
                .map(AgentReport::applied)
                .map(TemplateVersions.OF_THIS_RELEASE::waiting)
                .orElse(List.of());
    }

    @Override
    public TextBuilder page(Instant now) {
        if (nodes.isEmpty()) {
            return new TextBuilder()
                    .line("No pod template is waiting on the nodes of policy " + policy + ". Nothing was changed.");
        }
        return new TextBuilder()
                .line("Policy " + policy + " has a new revision, which starts the " + Messages.some(operands)
                        + " from the latest pod templates on " + Messages.count(nodes.size(), "node") + ".")
                .line("Follow it with: kubectl gpunode status --until-ready");
    }
}
