package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import java.time.Instant;
import java.util.List;

/** The result of {@code reboot}. */
public record RebootRequests(List<RebootRequest> nodes, boolean dryRun) implements CommandResult {
    public boolean noneRefused() {
        return count(RebootRequest.Outcome.REFUSED) == 0;
    }

    private long count(RebootRequest.Outcome outcome) {
        return nodes.stream().filter(node -> node.outcome() == outcome).count();
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        nodes.forEach(node -> node.describe(text.gap()));
        long requested = count(RebootRequest.Outcome.REQUESTED);
        if (dryRun) {
            text.gap().line("This was a dry run. Nothing was written.");
        } else if (requested > 0) {
            text.gap()
                    .line(
                            "Requested " + Messages.count(requested, "reboot")
                                    + ". Each node waits for its turn in the budget, and for the disruption budgets of its pods.");
            text.line("To see the progress, run: kubectl gpunode status --watch");
        }
    }
}
