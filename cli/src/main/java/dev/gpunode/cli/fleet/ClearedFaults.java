package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import java.time.Instant;
import java.util.List;

/** The result of {@code health --clear}. */
public record ClearedFaults(List<Entry> nodes) implements CommandResult {
    /**
     * What the agent of one node will forget.
     *
     * @param repairs the number of resets and reboots that have ended
     * @param repairing whether a repair is under way, which continues
     */
    public record Entry(String name, List<Fault> faults, long repairs, boolean repairing, boolean agentReady) {}

    public static ClearedFaults of(List<ManagedNode> nodes) {
        return new ClearedFaults(nodes.stream().map(ClearedFaults::entryOf).toList());
    }

    private static Entry entryOf(ManagedNode node) {
        var name = node.name();
        var health = node.health()
                .orElseThrow(() -> new BadInputException("no agent has looked for faults on node " + name
                        + ", so nothing was cleared; see: kubectl gpunode health " + name));
        long ended = health.repairs().stream().filter(RepairAttempt::hasEnded).count();
        return new Entry(name, health.faults(), ended, health.openRepair().isPresent(), node.isAgentReady());
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        for (var node : nodes) {
            text.line(
                    node.faults.isEmpty()
                            ? "Node " + node.name + " has no open fault."
                            : "Node " + node.name + " will forget " + Messages.some(node.faults) + ".");
            if (node.repairs > 0) {
                text.line("  Its count of resets and reboots, which is " + node.repairs + ", starts again from zero.");
            }
            if (node.repairing) {
                text.line("  The repair that is under way continues.");
            }
            if (!node.agentReady) {
                text.line("  Its agent is not ready. Nothing happens until the agent is ready.");
            }
        }
        if (nodes.stream().anyMatch(node -> !node.faults.isEmpty())) {
            text.line(
                    "A fault that nvidia-smi or the PCI bus still shows stays open. Check with: kubectl gpunode health");
        }
    }
}
