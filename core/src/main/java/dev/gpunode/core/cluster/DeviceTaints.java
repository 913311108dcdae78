package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import java.time.Instant;
import java.time.format.DateTimeParseException;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The Node annotation in which the operator records the DeviceTaintRules of a node, so that it need not watch them. */
public final class DeviceTaints {
    /** The rules are being changed, so any of them may exist. */
    public static final String CHANGING = "(changing)";

    /** The cluster has no device taints, or has refused the rules. */
    public static final String UNAVAILABLE = "(unavailable)";

    private static final Pattern RETRY = Pattern.compile("\\(retry at (.+)\\)");

    private DeviceTaints() {}

    /** Returns null for no devices. */
    public static @Nullable String valueFor(List<String> devices) {
        return devices.isEmpty() ? null : String.join(",", devices);
    }

    /** Returns the names of the devices that are known to have a rule. */
    public static List<String> recordedOn(NodeView node) {
        var value = node.annotations().get(WellKnownKeys.TAINTED_DEVICES);
        return value == null || value.startsWith("(") ? List.of() : List.of(value.split(",", -1));
    }

    /** The value for rules that are no longer needed, but that the API server has refused to delete. */
    public static String retryingAt(Instant time) {
        return "(retry at " + time + ")";
    }

    /** Returns the time of the next attempt to delete the node's rules, while that time is in the future. */
    public static Optional<Instant> nextRetry(NodeView node, Instant now) {
        var value = RETRY.matcher(node.annotations().getOrDefault(WellKnownKeys.TAINTED_DEVICES, ""));
        try {
            return value.matches()
                    ? Optional.of(Instant.parse(value.group(1))).filter(now::isBefore)
                    : Optional.empty();
        } catch (DateTimeParseException e) {
            // The retry is then due at once, and replaces the damaged value.
            return Optional.empty();
        }
    }
}
