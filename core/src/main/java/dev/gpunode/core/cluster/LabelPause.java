package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiPredicate;

/** Which {@code nvidia.com/gpu.deploy.*} labels are paused, and how they come back. */
public final class LabelPause {
    public static final String PAUSED = "paused-for-gpunode";

    private LabelPause() {}

    /** The labels that a pause would change, with their present values. */
    public static Map<String, String> enabled(Map<String, String> labels) {
        return where(
                labels,
                (key, value) -> DeployLabels.gatesConsumer(key)
                        && !value.isEmpty()
                        && !value.equals("false")
                        && !isPause(value));
    }

    /** The labels that hold a pause by another tool. */
    public static Map<String, String> foreign(Map<String, String> labels) {
        return where(
                labels, (key, value) -> key.startsWith(DeployLabels.PREFIX) && isPause(value) && !value.equals(PAUSED));
    }

    /** The labels that hold our pause. */
    public static Map<String, String> ours(Map<String, String> labels) {
        return where(labels, (key, value) -> key.startsWith(DeployLabels.PREFIX) && value.equals(PAUSED));
    }

    /** The earlier values to put back. A label that no longer holds our value is someone's later decision. */
    public static Map<String, String> toRestore(Map<String, String> earlier, Map<String, String> labels) {
        return where(earlier, (key, value) -> PAUSED.equals(labels.get(key)));
    }

    /** One patch, so that no label is ever paused without its earlier value on record. */
    public static NodeChange pause(Journal journal) {
        var change = NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, journal.write());
        for (var key : journal.labels().keySet()) {
            change = change.label(key, PAUSED);
        }
        return change;
    }

    /** One patch, so that the journal never goes while a label still needs it. */
    public static NodeChange restore(Map<String, String> earlier, Map<String, String> labels) {
        var change = NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, null);
        for (var label : toRestore(earlier, labels).entrySet()) {
            change = change.label(label.getKey(), label.getValue());
        }
        return change;
    }

    /** NVIDIA's driver manager appends its pause to a custom value, so it need not come first. */
    private static boolean isPause(String value) {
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
