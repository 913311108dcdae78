package dev.gpunode.cli.fleet;

import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.fleet.ManagedNode;
import io.fabric8.kubernetes.api.model.Event;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The result of {@code history}. Both lists are oldest first.
 *
 * @param transitions those that the agent has stored, which survive reboots and the deletion of the Node
 * @param events the changes of reason that the cluster still has. By default it keeps them for an hour
 */
public record NodeHistory(
        String node,
        List<PastTransition> transitions,
        @Nullable Open open,
        List<Entry> events) implements CommandResult {

    public record Open(
            String revision,
            Instant openedAt,
            Instant deadline,
            @Nullable Purpose purpose) {}

    public record Entry(Instant time, String reason, String message) {
        static Entry of(Event event) {
            var time = Objects.toString(
                    event.getLastTimestamp(), event.getMetadata().getCreationTimestamp());
            var reason = Objects.toString(event.getReason(), "");
            return new Entry(Instant.parse(time), reason, Objects.toString(event.getMessage(), ""));
        }
    }

    public static NodeHistory of(ManagedNode managed, List<Event> events) {
        // Timestamps have whole seconds. Within one second, the resource version shows the order of creation.
        var numerically = Comparator.comparing(String::length).thenComparing(String::compareTo);
        var entries = events.stream()
                .sorted(Comparator.comparing(event -> event.getMetadata().getResourceVersion(), numerically))
                .map(Entry::of)
                .sorted(Comparator.comparing(Entry::time));
        var journal = managed.node().journal().readable();
        var open = journal.map(found -> new Open(
                found.to().revision(), found.openedAt(), found.progress().deadline(), found.purpose()));
        return new NodeHistory(managed.name(), managed.history(), open.orElse(null), entries.toList());
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (transitions.isEmpty()) {
            text.line("No transition has ended on node " + node + ".");
        } else {
            var rows = transitions.stream().map(past -> row(past, now));
            text.table("ENDED REVISION GRANT OUTCOME CAUSE", rows.toList());
        }
        if (open != null) {
            var since = Ages.dated(open.openedAt, now);
            var goal =
                    open.purpose == null ? "to revision " + open.revision : "for " + NodeStatus.describe(open.purpose);
            text.gap().line("A transition " + goal + " has been open since " + since + ".");
        }
        if (!events.isEmpty()) {
            var rows = events.stream().map(event -> Row.of(Ages.of(event.time, now), event.reason, event.message));
            text.gap().table("AGE EVENT MESSAGE", rows.toList());
        }
    }

    private static Row row(PastTransition past, Instant now) {
        var style = past.outcome() == PastTransition.Outcome.SUCCEEDED ? StyledText.Style.GOOD : StyledText.Style.BAD;
        var purpose = past.purpose() == null ? "" : " (" + WireNames.of(past.purpose()) + ")";
        var outcome = new StyledText(WireNames.of(past.outcome()) + purpose, style);
        var grant = Objects.toString(past.grant(), "not needed");
        return Row.of(
                Ages.dated(past.endedAt(), now), past.revision(), grant, outcome, Objects.toString(past.cause(), ""));
    }
}
