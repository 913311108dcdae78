package dev.gpunode.lab.bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.lab.e2e.local.Lab;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.http.HttpResponse;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Sends prepared JSON with many requests in flight, and decodes a response only on request. */
record BareClient(KubernetesClient client) {
    static final ObjectMapper JSON = new ObjectMapper();
    static final String NODES = "api/v1/nodes";
    static final String PODS = "api/v1/namespaces/" + Lab.NAMESPACE + "/pods";
    static final String SLICES = "apis/resource.k8s.io/v1/resourceslices";
    static final String GPU_NODES = "apis/" + WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION + "/gpunodes";
    static final String POLICIES = "apis/" + WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION + "/gpunodepolicies";

    private static final int AT_ONCE = 16;
    private static final int PAGE = 500;

    JsonNode get(String path) {
        return parse(send("GET", path, "application/json", ""));
    }

    byte[] create(String path, JsonNode object) {
        return send("POST", path, "application/json", object.toString());
    }

    void merge(String path, Object patch) {
        send(
                "PATCH",
                path,
                "application/merge-patch+json",
                JSON.valueToTree(patch).toString());
    }

    /** Merges conditions by their type, as a kubelet does, so those of other writers stay. */
    void setConditions(String node, List<Map<String, String>> conditions) {
        send(
                "PATCH",
                NODES + "/" + node + "/status",
                "application/strategic-merge-patch+json",
                JSON.valueToTree(Map.of("status", Map.of("conditions", conditions)))
                        .toString());
    }

    /** The time to fetch these lists, one page after the other. It decodes none of their items. */
    double secondsToList(String... paths) {
        var start = Instant.now();
        for (var path : paths) {
            var next = "";
            do {
                next = continueOf(send(
                        "GET",
                        path + "?limit=" + PAGE + "&continue=" + URLEncoder.encode(next, StandardCharsets.UTF_8),
                        "application/json",
                        ""));
            } while (!next.isEmpty());
        }
        return Duration.between(start, Instant.now()).toNanos() / 1e9;
    }

    private static String continueOf(byte[] page) {
        try {
            return JSON.reader().at("/metadata").readTree(page).path("continue").asText();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    void replaceSpec(String path, Object spec) {
        send(
                "PATCH",
                path,
                "application/json-patch+json",
                JSON.valueToTree(List.of(Map.of("op", "replace", "path", "/spec", "value", spec)))
                        .toString());
    }

    void replace(String path, JsonNode object) {
        send("PUT", path, "application/json", object.toString());
    }

    void delete(String path) {
        send("DELETE", path, "application/json", "");
    }

    static JsonNode parse(byte[] answer) {
        try {
            return JSON.readTree(answer);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static <T> void forAll(List<T> items, Consumer<T> work) {
        var threads = Executors.newFixedThreadPool(AT_ONCE);
        try {
            items.stream()
                    .map(item -> CompletableFuture.runAsync(() -> work.accept(item), threads))
                    .toList()
                    .forEach(CompletableFuture::join);
        } finally {
            threads.shutdownNow();
        }
    }

    private byte[] send(String method, String path, String type, String body) {
        var http = client.getHttpClient();
        var request = http.newHttpRequestBuilder()
                .uri(client.getMasterUrl() + path)
                .timeout(2, TimeUnit.MINUTES)
                .method(method, type, body);
        HttpResponse<byte[]> answer =
                http.sendAsync(request.build(), byte[].class).join();
        if (!answer.isSuccessful()) {
            throw new IllegalStateException(
                    method + " " + path + ": " + new String(answer.body(), StandardCharsets.UTF_8));
        }
        return answer.body();
    }
}
