package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.history.RevisionOutcome;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The result of {@code rollout history}, oldest first. It names the fields that changed, but never their values. */
public record RolloutHistory(String policy, List<Entry> revisions) implements CommandResult {
    public enum Outcome {
        /** Every node was Ready at this revision. */
        @JsonProperty("Complete")
        COMPLETE,
        /** Some nodes have changed to this revision. */
        @JsonProperty("Succeeded")
        SUCCEEDED,
        @JsonProperty("Failed")
        FAILED,
        /** This is the current revision, and no node has succeeded or failed yet. */
        @JsonProperty("Pending")
        PENDING,
        /** It was replaced before any node succeeded or failed. */
        @JsonProperty("Superseded")
        SUPERSEDED,
        @JsonProperty("Unreadable")
        UNREADABLE
    }

    /**
     * One revision.
     *
     * @param nodes how many nodes run it now
     * @param changed the fields in which it differs from the revision that it replaced
     */
    public record Entry(
            long number,
            String revision,
            @Nullable Instant createdAt,
            Outcome outcome,
            boolean current,
            boolean lastGood,
            int nodes,
            List<String> changed,
            List<String> failedOn,
            @Nullable String cause) {

        private Row row(Instant now) {
            var state = WireNames.of(outcome) + (current ? ", current" : "") + (lastGood ? ", last good" : "");
            var fields = changed.isEmpty() ? "-" : String.join(", ", changed);
            return Row.of(number, revision, Ages.of(createdAt, now), state, nodes, fields);
        }
    }

    public static RolloutHistory of(ClusterSnapshot cluster, GpuNodePolicy policy, RevisionHistory history) {
        var entries = new ArrayList<Entry>();
        for (var revision : history.all()) {
            boolean current = revision.id().equals(policy.resolvedSpec().revision());
            var content = revision.content().readable().filter(found -> revision.isReadable());
            var result = content.map(found -> revision.result());
            var nodes = cluster.nodes().stream().filter(node -> node.hasApplied(revision.id()));
            entries.add(new Entry(
                    revision.number(),
                    revision.id(),
                    content.map(Revision.Content::createdAt).orElse(null),
                    result.map(found -> outcome(found, current)).orElse(Outcome.UNREADABLE),
                    current,
                    history.lastGood().equals(Optional.of(revision)),
                    (int) nodes.count(),
                    content.map(Revision.Content::changed).orElse(List.of()),
                    result.map(RevisionOutcome::failedOn).orElse(List.of()),
                    result.map(RevisionOutcome::cause).orElse(null)));
        }
        entries.sort(Comparator.comparingLong(Entry::number));
        return new RolloutHistory(policy.name(), entries);
    }

    private static Outcome outcome(RevisionOutcome result, boolean current) {
        if (!result.failures().isEmpty()) {
            return Outcome.FAILED;
        } else if (result.completed()) {
            return Outcome.COMPLETE;
        } else if (result.succeeded()) {
            return Outcome.SUCCEEDED;
        }
        return current ? Outcome.PENDING : Outcome.SUPERSEDED;
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (revisions.isEmpty()) {
            text.line("The operator has stored no revision of policy " + policy + " yet.");
            text.line("See: kubectl get gnp " + policy + " -o wide");
            return;
        }
        var rows = revisions.stream().map(entry -> entry.row(now)).toList();
        text.table("NUMBER REVISION AGE OUTCOME NODES CHANGED", rows);
        for (var entry : revisions) {
            var subject = "Revision " + entry.revision;
            if (!entry.failedOn.isEmpty()) {
                var cause = Objects.toString(entry.cause, "");
                text.gap().line(subject + " failed on " + Messages.some(entry.failedOn) + ". " + cause);
            } else if (entry.outcome == Outcome.UNREADABLE) {
                text.gap().line(subject + " is corrupt, or a later release than this plugin stored it.");
            }
        }
    }
}
