package dev.gpunode.core.cluster;

import io.fabric8.kubernetes.api.model.Pod;
import java.util.List;
import java.util.Map;

/** A {@code gpu.deploy} label that another tool has paused. NVIDIA's tools keep the earlier value only in memory. */
public record ForeignPause(String key, String value) {
    private static final String DRIVER_UPGRADE = "paused-for-driver-upgrade";

    /** The container that sets each kind of pause. It removes the pause only if it is not stopped first. */
    private static final Map<String, ForeignManager> OWNERS = Map.ofEntries(
            Map.entry(DRIVER_UPGRADE, ForeignManager.DRIVER),
            Map.entry("paused-for-vgpu-change", ForeignManager.VGPU),
            Map.entry("paused-for-mig-change", ForeignManager.MIG));

    public static List<ForeignPause> in(Map<String, String> labels) {
        return LabelPause.foreign(labels).entrySet().stream()
                .map(label -> new ForeignPause(label.getKey(), label.getValue()))
                .toList();
    }

    /** The value that the tool would have restored. The driver manager appends to a custom value, and the others overwrite it. */
    public String restored() {
        var before = value.replaceFirst("_" + DRIVER_UPGRADE + "$", "");
        return LabelPause.isPause(before) && !before.equals(LabelPause.PAUSED) ? "true" : before;
    }

    /** Whether the tool's container is known. Otherwise gpunode cannot tell whether the tool is gone. */
    public boolean hasKnownOwner() {
        return OWNERS.keySet().stream().anyMatch(value::contains);
    }

    /** Whether a container of the tool is running in this pod. A container that has not started restores nothing. */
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
