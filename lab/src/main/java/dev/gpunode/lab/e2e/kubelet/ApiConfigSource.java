package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.kubelet.ConfigSource;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** Reads ConfigMaps and Secrets for one pod. Like a kubelet's cache, it lags a little, and keeps its last answer while the API server is down. Not thread-safe. */
final class ApiConfigSource implements ConfigSource {
    private static final Duration LAG = Duration.ofSeconds(1);

    private record Answer(Instant expiry, Optional<Map<String, String>> data) {}

    private final KubernetesClient client;
    private final String namespace;
    private final Map<String, Answer> answers = new HashMap<>();
    private Instant now = Instant.now();

    ApiConfigSource(KubernetesClient client, String namespace) {
        this.client = client;
        this.namespace = namespace;
    }

    /** Lets old answers expire. They do not change until the next call, so one sync of a pod sees one state. */
    void beginSync() {
        now = Instant.now();
    }

    @Override
    public String namespace() {
        return namespace;
    }

    @Override
    public Optional<Map<String, String>> configMap(String name) {
        return cached(
                "configmap/" + name,
                () -> Optional.ofNullable(client.configMaps()
                                .inNamespace(namespace)
                                .withName(name)
                                .get())
                        .map(found -> {
                            var data = decoded(found.getBinaryData());
                            data.putAll(found.getData());
                            return data;
                        }));
    }

    @Override
    public Optional<Map<String, String>> secret(String name) {
        return cached(
                "secret/" + name,
                () -> Optional.ofNullable(client.secrets()
                                .inNamespace(namespace)
                                .withName(name)
                                .get())
                        .map(found -> decoded(found.getData())));
    }

    private Optional<Map<String, String>> cached(String key, Supplier<Optional<Map<String, String>>> read) {
        var known = answers.getOrDefault(key, new Answer(Instant.MIN, Optional.empty()));
        if (now.isAfter(known.expiry)) {
            try {
                known = new Answer(now.plus(LAG), read.get());
            } catch (KubernetesClientException e) {
                known = new Answer(now.plus(LAG), known.data);
            }
            answers.put(key, known);
        }
        return known.data;
    }

    private static Map<String, String> decoded(Map<String, String> base64) {
        var data = new HashMap<String, String>();
        base64.forEach(
                (key, value) -> data.put(key, new String(Base64.getDecoder().decode(value), StandardCharsets.UTF_8)));
        return data;
    }
}
