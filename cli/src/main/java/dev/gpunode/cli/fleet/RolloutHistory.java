package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.history.RevisionOutcome;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A policy's revisions, oldest first. It names the fields that changed, and never their values. */
public record RolloutHistory(String policy, List<Entry> revisions) implements CommandResult {

    public enum Standing {
        @JsonProperty("Complete")
        COMPLETE("Complete"),
        /** On some of the nodes. */
        @JsonProperty("Succeeded")
        SUCCEEDED("Succeeded"),
        @JsonProperty("Failed")
        FAILED("Failed"),
        /** The current revision, before any node has succeeded or failed. */
        @JsonProperty("Pending")
        PENDING("Pending"),
        /** Replaced before any node succeeded or failed. */
        @JsonProperty("Superseded")
        SUPERSEDED("Superseded"),
        @JsonProperty("Unreadable")
        UNREADABLE("Unreadable");

        private final String text;

        Standing(String text) {
            this.text = text;
        }

        @Override
        public String toString() {
            return text;
        }
    }

    /**
     * One revision.
     *
     * @param changed the fields in which it differs from the revision that it replaced
     * @param nodes how many nodes run it now
     */
    public record Entry(
            long number,
            String revision,
            @Nullable Instant createdAt,
            Standing outcome,
            boolean current,
            boolean lastGood,
            int nodes,
            List<String> changed,
            List<String> failedOn,
            @Nullable String cause) {}

    public static RolloutHistory of(ClusterSnapshot fleet, GpuNodePolicy policy, RevisionHistory history) {
        var entries = history.all().stream()
                .sorted(Comparator.comparingLong(Revision::number))
                .map(revision -> entry(fleet, policy, history, revision))
                .toList();
        return new RolloutHistory(policy.name(), entries);
    }

    private static Entry entry(ClusterSnapshot fleet, GpuNodePolicy policy, RevisionHistory history, Revision revision) {
        boolean current = revision.id().equals(policy.getSpec().revision());
        int nodes = fleet.members().stream()
                .filter(member -> member.hasApplied(revision.id()))
                .toList()
                .size();
        if (!revision.isReadable()) {
            return new Entry(
                    revision.number(),
                    revision.id(),
                    null,
                    Standing.UNREADABLE,
                    current,
                    false,
                    nodes,
                    List.of(),
                    List.of(),
                    null);
        }
        var content = revision.content().readable().orElseThrow();
        var result = revision.result();
        return new Entry(
                revision.number(),
                revision.id(),
                content.createdAt(),
                standing(result, current),
                current,
                history.lastGood().equals(Optional.of(revision)),
                nodes,
                content.changed(),
                result.failedOn(),
                result.cause());
    }

    private static Standing standing(RevisionOutcome outcome, boolean current) {
        if (!outcome.failures().isEmpty()) {
            return Standing.FAILED;
        }
        if (outcome.completed()) {
            return Standing.COMPLETE;
        }
        if (outcome.succeeded()) {
            return Standing.SUCCEEDED;
        }
        return current ? Standing.PENDING : Standing.SUPERSEDED;
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (revisions.isEmpty()) {
            return page.line("The operator has stored no revision of policy " + policy + " yet. See: kubectl get gnp "
                    + policy + " -o wide");
        }
        page.table(
                List.of("NUMBER", "REVISION", "AGE", "OUTCOME", "NODES", "CHANGED"),
                revisions.stream()
                        .map(entry -> Stream.of(
                                        String.valueOf(entry.number),
                                        entry.revision,
                                        Ages.of(entry.createdAt, now),
                                        entry.outcome
                                                + (entry.current ? ", current" : "")
                                                + (entry.lastGood ? ", last good" : ""),
                                        String.valueOf(entry.nodes),
                                        entry.changed.isEmpty() ? "-" : String.join(", ", entry.changed))
                                .map(StyledText::plain)
                                .toList())
                        .toList());
        for (var entry : revisions) {
            if (!entry.failedOn.isEmpty()) {
                page.gap()
                        .line("Revision " + entry.revision + " failed on " + Messages.some(entry.failedOn) + "."
                                + (entry.cause == null ? "" : " " + entry.cause + "."));
            } else if (entry.outcome == Standing.UNREADABLE) {
                page.gap()
                        .line("Revision " + entry.revision
                                + " is corrupt, or a later release than this plugin stored it.");
            }
        }
        return page;
    }
}
