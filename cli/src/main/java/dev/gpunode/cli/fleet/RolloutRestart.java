package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import java.time.Instant;
import java.util.List;
import java.util.TreeSet;

/**
 * The result of {@code rollout restart}.
 *
 * @param operands the operands whose new pod template is waiting
 * @param nodes the nodes on which a template is waiting
 */
public record RolloutRestart(String policy, List<OperandKind> operands, List<String> nodes) implements CommandResult {
    public static RolloutRestart of(ClusterSnapshot cluster, GpuNodePolicy policy) {
        var operands = new TreeSet<OperandKind>();
        cluster.nodesOf(policy).forEach(node -> operands.addAll(waitingOn(node)));
        var nodes = cluster.nodeNames(policy, node -> !waitingOn(node).isEmpty());
        return new RolloutRestart(policy.name(), List.copyOf(operands), nodes);
    }

    private static List<OperandKind> waitingOn(ManagedNode node) {
        return node.applied().map(TemplateVersions.OF_THIS_RELEASE::waiting).orElse(List.of());
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (nodes.isEmpty()) {
            text.line("No pod template is waiting on the nodes of policy " + policy + ". Nothing was changed.");
            return;
        }
        text.line("Policy " + policy + " has a new revision, which restarts the " + Messages.some(operands)
                + " with the latest pod templates on " + Messages.count(nodes.size(), "node") + ".");
        text.line("Follow it with: kubectl gpunode status --until-ready");
    }
}
