package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import org.jspecify.annotations.Nullable;

/** Pauses and restores the {@code nvidia.com/gpu.deploy.*} labels. An operand leaves a node while its label is paused. */
public final class LabelPause {
    public static final String PAUSED = "paused-for-gpunode";

    private static final Set<String> OFF = Set.of("", "false");

    private LabelPause() {}

    /** The labels that a pause would change, with their current values. */
    public static Map<String, String> enabled(Map<String, String> labels) {

        return where(
                labels, (key, value) -> DeployLabels.gatesConsumer(key) && !OFF.contains(value) && !isPause(value));
    }

    /** The labels that another tool has paused. */
    public static Map<String, String> foreign(Map<String, String> labels) {
        return where(
                labels, (key, value) -> key.startsWith(DeployLabels.PREFIX) && isPause(value) && !value.equals(PAUSED));
    }

    /** The labels that gpunode has paused. */
    public static Map<String, String> ours(Map<String, String> labels) {
        return where(labels, (key, value) -> key.startsWith(DeployLabels.PREFIX) && value.equals(PAUSED));
    }

    /** The earlier values of the labels that are still paused. */
    public static Map<String, String> toRestore(Map<String, String> earlier, Map<String, String> labels) {
        return where(earlier, (key, value) -> PAUSED.equals(labels.get(key)));
    }

    /** The patch that stores the journal and pauses the labels that it lists. */
    public static NodeChange pause(Journal journal) {
        var change = NodeChange.NONE;
        for (var key : journal.labels().keySet()) {
            change = change.label(key, PAUSED);
        }
        return withJournal(change, journal.write());
    }

    /** The patch that restores the labels and removes the journal. It is one patch, so no label is ever paused without a journal. */
    public static NodeChange restore(Map<String, String> earlier, Map<String, String> labels) {
        var change = NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, null);
        for (var key : keysToRestore(earlier, labels)) {
            change = change.label(key, earlierValue(earlier, key));
        }
        return change;
    }

    /**
     * The patch that pauses a label also stores its earlier value.
     *
     * @implNote Rule: journal-with-pause
     */
    private static NodeChange withJournal(NodeChange pause, String journal) {
        return pause.annotate(WellKnownKeys.JOURNAL, journal);
    }

    /**
     * A label that someone has changed during the pause keeps its new value.
     *
     * @implNote Rule: restore-only-our-pause
     */
    private static Set<String> keysToRestore(Map<String, String> earlier, Map<String, String> labels) {
        return toRestore(earlier, labels).keySet();
    }

    /**
     * A label gets back exactly the value that it had, which need not be "true".
     *
     * @implNote Rule: restore-earlier-value
     */
    private static @Nullable String earlierValue(Map<String, String> earlier, String key) {
        return earlier.get(key);
    }

    /** NVIDIA's driver manager appends its pause to a custom value, so the marker may be anywhere in the value. */
    public static boolean isPause(String value) {
        return value.contains("paused-for-");
    }

    private static Map<String, String> where(Map<String, String> labels, BiPredicate<String, String> wanted) {
        var found = new TreeMap<String, String>();
        labels.forEach((key, value) -> {
            if (wanted.test(key, value)) {
                found.put(key, value);
            }
        });
        return found;
    }
}
