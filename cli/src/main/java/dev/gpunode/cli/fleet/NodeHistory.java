package dev.gpunode.cli.fleet;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.core.fleet.ManagedNode;
import io.fabric8.kubernetes.api.model.Event;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What {@code history} prints, oldest first.
 *
 * @param transitions those that the agent remembers, which outlast reboots and the Node object
 * @param events the changes of reason that the cluster still has, by default those of an hour
 */
public record NodeHistory(
        String node,
        List<PastTransition> transitions,
        @Nullable Open open,
        List<Entry> events) implements CommandResult {

    public record Open(String revision, Instant openedAt, Instant deadline) {}

    public record Entry(Instant time, String reason, String message) {
        static Entry of(Event event) {
            var time = Objects.requireNonNullElse(
                    event.getLastTimestamp(), event.getMetadata().getCreationTimestamp());
            return new Entry(
                    Instant.parse(time),
                    Objects.toString(event.getReason(), ""),
                    Objects.toString(event.getMessage(), ""));
        }
    }

    public static NodeHistory of(ManagedNode member, List<Event> events) {
        // Times have whole seconds. Within one, the order of creation shows in the resource version.
        var byVersion = Comparator.comparing(
                (Event event) -> event.getMetadata().getResourceVersion(),
                Comparator.comparing(String::length).thenComparing(Comparator.naturalOrder()));
        return new NodeHistory(
                member.name(),
                member.report().map(AgentReport::history).orElse(List.of()),
                member.node()
                        .journal()
                        .readable()
                        .map(journal -> new Open(
                                journal.to().revision(),
                                journal.openedAt(),
                                journal.progress().deadline()))
                        .orElse(null),
                events.stream()
                        .sorted(byVersion)
                        .map(Entry::of)
                        .sorted(Comparator.comparing(Entry::time))
                        .toList());
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (transitions.isEmpty()) {
            page.line("No transition has ended on node " + node + ".");
        } else {
            page.table(
                    List.of("ENDED", "REVISION", "GRANT", "OUTCOME", "CAUSE"),
                    transitions.stream().map(past -> row(past, now)).toList());
        }
        if (open != null) {
            page.gap()
                    .line("A transition to revision " + open.revision() + " is open since "
                            + Ages.dated(open.openedAt(), now) + ".");
        }
        if (!events.isEmpty()) {
            page.gap()
                    .table(
                            List.of("AGE", "EVENT", "MESSAGE"),
                            events.stream()
                                    .map(event -> List.of(
                                            StyledText.plain(Ages.of(event.time(), now)),
                                            StyledText.plain(event.reason()),
                                            StyledText.plain(event.message())))
                                    .toList());
        }
        return page;
    }

    private static List<StyledText> row(PastTransition past, Instant now) {
        boolean good = past.outcome() == PastTransition.Outcome.SUCCEEDED;
        return List.of(
                StyledText.plain(Ages.dated(past.endedAt(), now)),
                StyledText.plain(past.revision()),
                StyledText.plain(Objects.toString(past.grant(), "not needed")),
                new StyledText(Serializer.tree(past.outcome()).asText(), good ? StyledText.Tone.GOOD : StyledText.Tone.BAD),
                StyledText.plain(Objects.toString(past.cause(), "")));
    }
}
