package dev.gpunode.cli.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.core.cluster.ForeignPause;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What {@code repair} would change on a Node: the pauses that nobody is left to lift.
 *
 * @param abandons the id of a lost agent's journal, which is removed
 * @param refusals what it leaves alone, and why
 */
public record Repair(
        String node, List<Label> labels, @Nullable String abandons, List<String> warnings, List<String> refusals)
        implements CommandResult {

    public record Label(String key, String from, String to) {}

    /** With {@code force}, a pause is lifted although its tool may be running. A live agent's transition never is. */
    public static Repair of(ManagedNode member, List<Pod> pods, boolean force) {
        var node = member.node();
        var journal = node.journal();
        var abandoned = journal.readable().filter(open -> member.isAgentLost());
        var repair = new Repair(
                node.name(),
                new ArrayList<>(),
                abandoned.map(Journal::id).orElse(null),
                new ArrayList<>(),
                new ArrayList<>());
        var labels = new TreeMap<>(node.labels());
        ForeignPause.in(labels)
                .forEach(pause -> repair.lift(pause, pods, force).ifPresent(value -> labels.put(pause.key(), value)));
        if (abandoned.isPresent()) {
            labels.putAll(LabelPause.toRestore(abandoned.get().labels(), labels));
            repair.warnOf(abandoned.get());
        }
        if (journal instanceof Stored.Unreadable<Journal> bad) {
            repair.refusals.add("The annotation " + WellKnownKeys.JOURNAL + " " + bad.problem()
                    + ", so it stays. Run the release that wrote it;" + " or save it, remove it, and repair again.");
        } else if (journal.exists() && abandoned.isEmpty()) {
            repair.refusals.add(
                    member.condition(Condition.AGENT_READY)
                                    .filter(Condition::isTrue)
                                    .isPresent()
                            ? "The open transition stays: its agent is running, and will finish it or roll it back."
                            : "The open transition stays: its agent counts as lost only after "
                                    + journal.readable()
                                            .orElseThrow()
                                            .progress()
                                            .deadline()
                                            .truncatedTo(ChronoUnit.SECONDS)
                                    + ".");
        } else {
            // A running agent has the earlier value of a label that another tool had paused on top of it.
            var ownerless = LabelPause.ours(abandoned.isPresent() || member.isAgentLost() ? labels : node.labels())
                    .keySet();
            ownerless.forEach(key -> labels.put(key, "true"));
            if (!ownerless.isEmpty()) {
                repair.warnings.add("No journal records the earlier value of " + Messages.some(ownerless)
                        + "; true is the usual one.");
            }
        }
        labels.forEach((key, to) -> Optional.ofNullable(node.labels().get(key))
                .filter(from -> !from.equals(to))
                .ifPresent(from -> repair.labels.add(new Label(key, from, to))));
        return repair;
    }

    private Optional<String> lift(ForeignPause pause, List<Pod> pods, boolean force) {
        var owners = pods.stream()
                .filter(pause::ownerRunsIn)
                .map(pod -> pod.getMetadata().getNamespace() + "/"
                        + pod.getMetadata().getName())
                .toList();
        if (!owners.isEmpty() && !force) {
            refusals.add(pause + " stays: its tool runs in pod " + Messages.some(owners)
                    + ", and may be changing the GPUs. If it is not, add --force.");
            return Optional.empty();
        }
        var warning = pause.hasKnownOwner()
                ? "NVIDIA's tools store no earlier value, so these are the values that the tool itself would have set."
                : "gpunode does not know the tool behind " + pause.value() + ". Make sure that it has stopped.";
        if (!warnings.contains(warning)) {
            warnings.add(warning);
        }
        return Optional.of(pause.restored());
    }

    private void warnOf(Journal journal) {
        if (journal.acting()) {
            warnings.add("Host steps toward revision " + journal.to().revision()
                    + " had begun, so the host may be half changed."
                    + " The operator will remove the taint, and pods may come back to GPUs that do not work."
                    + " If the agent returns with its disk, it pauses the labels again and ends the transition.");
        }
    }

    public boolean changesAnything() {
        return !labels.isEmpty() || abandons != null;
    }

    public NodeChange change() {
        var change = abandons == null ? NodeChange.NONE : NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, null);
        for (var label : labels) {
            change = change.label(label.key(), label.to());
        }
        return change;
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (changesAnything()) {
            page.line(StyledText.strong("On node " + node + ":"));
            labels.forEach(label -> page.line("  " + label.key() + ": " + label.from() + " -> " + label.to()));
        } else if (refusals.isEmpty()) {
            page.line("Node " + node + " has no pause and no transition to repair.");
        }
        if (abandons != null) {
            page.line("  abandon transition " + abandons + " of its lost agent, and remove " + WellKnownKeys.JOURNAL);
        }
        Stream.concat(warnings.stream(), refusals.stream())
                .forEach(text -> page.gap().prose("", text));
        return page;
    }
}
