package dev.gpunode.lab.sweep;

import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.lab.simulator.kubelet.ConfigSource;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;

/** The ConfigMaps in the operator's namespace of a {@link MemoryCluster}. That namespace has no Secret. */
final class MemoryConfigMaps implements ConfigSource {
    private static final Map<Stored, ConfigMapDigest> DIGESTS = new ConcurrentHashMap<>();

    record Stored(String name, Map<String, String> data, boolean isCopy) {
        /** What the operator's informer keeps of it. */
        ConfigMapDigest digest() {
            return DIGESTS.computeIfAbsent(
                    this,
                    same -> ConfigMapDigest.of(new ConfigMapBuilder()
                            .withNewMetadata()
                            .withName(name)
                            .withLabels(isCopy ? Map.of(ConfigMapDigest.COPY_LABEL, "true") : Map.of())
                            .endMetadata()
                            .withData(data)
                            .build()));
        }
    }

    final Map<String, Stored> byName = new TreeMap<>();
    private final BiConsumer<String, Stored> onChange;

    MemoryConfigMaps(BiConsumer<String, Stored> onChange) {
        this.onChange = onChange;
    }

    /** Null deletes the ConfigMap. */
    void put(String name, Stored configMap) {
        var before = configMap == null ? byName.remove(name) : byName.put(name, configMap);
        if (configMap == null ? before != null : !configMap.equals(before)) {
            onChange.accept(name, configMap);
        }
    }

    /** An admin creates or edits a ConfigMap. */
    void apply(String name, Map<String, String> data) {
        put(name, new Stored(name, data, false));
    }

    @Override
    public String namespace() {
        return OperatorClient.PODS.namespace();
    }

    @Override
    public Optional<Map<String, String>> configMap(String name) {
        return Optional.ofNullable(byName.get(name)).map(Stored::data);
    }

    @Override
    public Optional<Map<String, String>> secret(String name) {
        return Optional.empty();
    }
}
