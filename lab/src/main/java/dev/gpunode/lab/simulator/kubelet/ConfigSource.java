package dev.gpunode.lab.simulator.kubelet;

import java.util.Map;
import java.util.Optional;

/** The ConfigMaps and Secrets of a pod's namespace, as the kubelet sees them. A value is empty if the object does not exist. */
public interface ConfigSource {
    String namespace();

    Optional<Map<String, String>> configMap(String name);

    /** The values are decoded. */
    Optional<Map<String, String>> secret(String name);
}
