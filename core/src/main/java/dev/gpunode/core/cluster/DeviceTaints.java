package dev.gpunode.core.cluster;

import dev.gpunode.api.WellKnownKeys;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The Node annotation in which the operator records the DeviceTaintRules of a node, so that it need not watch them. */
public final class DeviceTaints {
    /** The rules are being changed, so any of them may exist. */
    public static final String CHANGING = "(changing)";

    /** The cluster has no device taints, or has refused the rules. */
    public static final String UNAVAILABLE = "(unavailable)";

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
}
