package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.cluster.ForeignPause;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.informers.cache.Cache;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The change that {@code repair} would make to a Node. It restores paused labels that no other program will restore.
 *
 * @param abandons the id of a lost agent's journal, which the repair removes
 * @param refusals what the repair leaves unchanged, and why
 */
public record Repair(
        String node, List<Label> labels, @Nullable String abandons, List<String> warnings, List<String> refusals)
        implements CommandResult {

    public record Label(String key, String from, String to) {}

    /** With {@code force}, it restores a label even if the tool that paused it runs. It never interrupts a live agent. */
    public static Repair of(ManagedNode managed, List<Pod> pods, boolean force) {
        var node = managed.node();
        var labels = new TreeMap<>(node.labels());
        var warnings = new LinkedHashSet<String>();
        var refusals = new ArrayList<String>();
        for (var pause : ForeignPause.in(labels)) {
            var running = pods.stream().filter(pause::ownerRunsIn);
            var owners = running.map(Cache::metaNamespaceKeyFunc).toList();
            if (owners.isEmpty() || force) {
                labels.put(pause.key(), pause.restored());
                warnings.add(
                        pause.hasKnownOwner()
                                ? "NVIDIA's tools do not store the earlier value. These are the values that the tool would set."
                                : "gpunode does not know which tool sets " + pause.value()
                                        + ". Make sure that it has stopped.");
            } else {
                refusals.add(pause + " is not changed, because its tool runs in pod " + Messages.some(owners)
                        + " and may be changing the GPUs. If it is not, add --force.");
            }
        }
        var abandoned = managed.isAgentLost() ? node.journal().readable().orElse(null) : null;
        if (abandoned != null) {
            labels.putAll(LabelPause.toRestore(abandoned.labels(), labels));
            if (abandoned.acting() && abandoned.keepsTarget()) {
                warnings.add(
                        "The agent had begun a reset or a reboot. The operator will remove the transition taint, and the node will no longer hold its grant. If the agent returns with its state file, it pauses the labels again and ends the transition.");
            } else if (abandoned.acting()) {
                warnings.add("""
                        The agent had started to apply revision %s, so the host may be half changed. The operator will \
                        remove the taint, and pods may get GPUs that do not work. If the agent returns with its state \
                        file, it pauses the labels again and ends the transition.""".formatted(abandoned.to().revision()));
            }
        }
        if (abandoned == null && node.hasJournal()) {
            refusals.add(whyJournalStays(managed));
        } else {
            // If another tool paused a label on top of our pause, a live agent still knows the earlier value.
            var unrecorded = LabelPause.ours(managed.isAgentLost() ? labels : node.labels());
            var keys = unrecorded.keySet();
            keys.forEach(key -> labels.put(key, "true"));
            if (!keys.isEmpty()) {
                warnings.add(
                        "No journal records the earlier value of " + Messages.some(keys) + ", so true is a guess.");
            }
        }
        var changes = new ArrayList<Label>();
        labels.forEach((key, to) -> changes.add(new Label(key, node.labels().getOrDefault(key, to), to)));
        changes.removeIf(label -> label.from.equals(label.to));
        var journalId = abandoned == null ? null : abandoned.id();
        return new Repair(node.name(), changes, journalId, List.copyOf(warnings), refusals);
    }

    private static String whyJournalStays(ManagedNode managed) {
        var journal = managed.node().journal();
        if (journal instanceof Stored.Unreadable<Journal> unreadable) {
            return "The annotation " + WellKnownKeys.JOURNAL + " " + unreadable.problem() + ", so it is not changed."
                    + " Run the release that wrote it, or save it, remove it and run repair again.";
        }
        var deadline = journal.readable().orElseThrow().progress().deadline().truncatedTo(ChronoUnit.SECONDS);
        return managed.isAgentReady()
                ? "The open transition is kept, because its agent is running and will finish it or roll it back."
                : "The open transition is kept, because its agent counts as lost only after " + deadline + ".";
    }

    public boolean changesAnything() {
        return !labels.isEmpty() || abandons != null;
    }

    public NodeChange change() {
        var change = abandons == null ? NodeChange.NONE : NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, null);
        for (var label : labels) {
            change = change.label(label.key, label.to);
        }
        return change;
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (changesAnything()) {
            text.line(StyledText.bold("On node " + node + ":"));
            labels.forEach(label -> text.line("  " + label.key + ": " + label.from + " -> " + label.to));
        } else if (refusals.isEmpty()) {
            text.line("Node " + node + " has no paused label and no transition to repair.");
        }
        if (abandons != null) {
            text.line("  abandon transition " + abandons + " of the lost agent, and remove " + WellKnownKeys.JOURNAL);
        }
        Stream.concat(warnings.stream(), refusals.stream())
                .forEach(message -> text.gap().sentences("", message));
    }
}
