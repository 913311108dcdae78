package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Pod;
import java.util.List;
import java.util.Map;

/** A {@code gpu.deploy} label that another tool has paused. NVIDIA's tools keep the earlier value only in memory. */
public record ForeignPause(String key, String value) {
    private static final String DRIVER_UPGRADE = "paused-for-driver-upgrade";

    /** The container that sets each pause, and lifts it if it lives long enough. */
    private static final Map<String, ForeignManager> OWNERS = Map.of(
            DRIVER_UPGRADE,
            ForeignManager.DRIVER,
            "paused-for-vgpu-change",
            ForeignManager.VGPU,
            "paused-for-mig-change",
            ForeignManager.MIG);

    public static List<ForeignPause> in(Map<String, String> labels) {
        return LabelPause.foreign(labels).entrySet().stream()
                .map(label -> new ForeignPause(label.getKey(), label.getValue()))
                .toList();
    }

    /** What the tool would have put back. The driver manager appends to a custom value; the others overwrite it. */
    public String restored() {
        var before = value.replaceFirst("_" + DRIVER_UPGRADE + "$", "");
        return before.contains("paused-for-") && !before.equals(LabelPause.PAUSED) ? "true" : before;
    }

    /** False for a tool whose container is not known, so that it cannot be seen to be gone. */
    public boolean hasKnownOwner() {
        return OWNERS.keySet().stream().anyMatch(value::contains);
    }

    /** Whether a container of the tool is running in this pod. One that still waits to start restores nothing. */
    public boolean ownerRunsIn(Pod pod) {
        return ownerRunsAmong(ForeignManager.in(pod));
    }

    public boolean ownerRunsAmong(Map<ForeignManager, Boolean> managers) {
        return OWNERS.entrySet().stream()
                .anyMatch(owner -> value.contains(owner.getKey()) && managers.getOrDefault(owner.getValue(), false));
    }

    @Override
    public String toString() {
        return key + "=" + value;
    }
}
