package dev.gpunode.cli.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.List;

/**
 * What {@code retry} asks an agent to forget.
 *
 * @param failed the revisions that it tries again
 * @param missing the GPUs that it stops waiting for
 */
public record NodeRetry(String node, List<String> failed, List<PciAddress> missing, boolean agentReady) implements CommandResult {

    public static NodeRetry of(ManagedNode member) {
        return new NodeRetry(
                member.name(),
                member.report().map(AgentReport::failed).orElse(List.of()),
                NodeStatus.of(member).gpus().stream()
                        .filter(NodeStatus.Gpu::missing)
                        .map(NodeStatus.Gpu::address)
                        .toList(),
                member.condition(Condition.AGENT_READY)
                        .filter(Condition::isTrue)
                        .isPresent());
    }

    public static NodeChange change(Instant now) {
        return NodeChange.NONE.annotate(WellKnownKeys.RETRY, now.toString());
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (!failed.isEmpty()) {
            page.line("Node " + node + " will try revision " + Messages.some(failed) + " again.");
        }
        if (!missing.isEmpty()) {
            page.line("Node " + node + " will go on without GPU " + Messages.some(missing) + ".");
        }
        if (failed.isEmpty() && missing.isEmpty()) {
            page.line("Node " + node
                    + " will forget its failures and accept its hardware as it is. It reports no failed revision.");
        }
        return agentReady ? page : page.line("Its agent is not ready, and nothing happens until it is.");
    }
}
