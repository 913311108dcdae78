package dev.gpunode.lab.simulator.kubelet;

import java.util.Map;
import java.util.Optional;

/** A namespace that has one ConfigMap and one Secret, both named site, with the same data. */
public record FixedConfigSource(Map<String, String> data) implements ConfigSource {
    @Override
    public String namespace() {
        return "ns";
    }

    @Override
    public Optional<Map<String, String>> configMap(String name) {
        return name.equals("site") ? Optional.of(data) : Optional.empty();
    }

    @Override
    public Optional<Map<String, String>> secret(String name) {
        return configMap(name);
    }
}
