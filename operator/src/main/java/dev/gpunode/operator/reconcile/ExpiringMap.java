package dev.gpunode.operator.reconcile;

import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Remembers each value for a fixed time. The caller supplies the current time. */
final class ExpiringMap<K, V> {
    private final Duration lifetime;
    private final Map<K, Map.Entry<Instant, V>> entries = new ConcurrentHashMap<>();

    ExpiringMap(Duration lifetime) {
        this.lifetime = lifetime;
    }

    Optional<V> get(K key, Instant now) {
        return Optional.ofNullable(entries.get(key))
                .filter(entry -> now.isBefore(entry.getKey()))
                .map(Map.Entry::getValue);
    }

    V put(K key, V value, Instant now) {
        entries.values().removeIf(entry -> !now.isBefore(entry.getKey()));
        entries.put(key, Map.entry(now.plus(lifetime), value));
        return value;
    }

    V get(K key, Instant now, Supplier<V> load) {
        return get(key, now).orElseGet(() -> put(key, load.get(), now));
    }
}
