package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import java.time.Instant;
import java.util.List;

/**
 * The result of {@code retry} for a node.
 *
 * @param failed the revisions that the agent will try again
 * @param missing the GPUs that the agent will stop waiting for
 */
public record NodeRetry(String node, List<String> failed, List<PciAddress> missing, boolean agentReady)
        implements CommandResult {
    public static NodeRetry of(ManagedNode node) {
        var name = node.name();
        if (node.gpuNode() == null) {
            throw new BadInputException("gpunode does not run on node " + name + "; see: kubectl gpunode why " + name);
        }
        var failed = node.report().map(AgentReport::failed).orElse(List.of());
        var missing = NodeStatus.gpusOf(node).stream().filter(NodeStatus.Gpu::missing);
        return new NodeRetry(name, failed, missing.map(NodeStatus.Gpu::address).toList(), node.isAgentReady());
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (!failed.isEmpty()) {
            text.line("Node " + node + " will try revision " + Messages.some(failed) + " again.");
        }
        if (!missing.isEmpty()) {
            text.line("Node " + node + " will continue without GPU " + Messages.some(missing) + ".");
        } else if (failed.isEmpty()) {
            text.line("Node " + node + " will forget its failures and accept its current hardware.");
            text.line("It reports no failed revision.");
        }
        if (!agentReady) {
            text.line("Its agent is not ready. Nothing happens until the agent is ready.");
        }
    }
}
