package dev.gpunode.core.host;

import dev.gpunode.core.nvidia.Patterns;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * A device that the kubelet has allocated to a pod.
 *
 * @param id the device plugin's own name for it, which means something only within the resource
 */
public record Allocation(String resource, String id) {
    private static final Pattern REPLICA = Pattern.compile("::([0-9]{1,9})$");

    /** The device plugin names a device by its UUID, followed by a replica number if it is shared. */
    public Optional<Integer> replica() {
        return Patterns.firstGroup(REPLICA, id).map(Integer::valueOf);
    }

    public String withoutReplica() {
        return id.contains("::") ? REPLICA.matcher(id).replaceFirst("") : id;
    }
}
