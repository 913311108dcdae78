package dev.gpunode.operator.uninstall;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.operator.MockApi;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class UninstallCleanupTest {
    private static final String NODE = """
      {"apiVersion": "v1", "kind": "Node",
       "metadata": {"name": "n", "uid": "u", "resourceVersion": "%d", "labels": {"gpunode.dev/agent": "true"},
         "annotations": {"gpunode.dev/reboot": "boot/1", "gpunode.dev/clear-faults": "1", "gpunode.dev/tainted-devices": "gpu-0"}},
       "spec": {"taints": [{"key": "gpunode.dev/unhealthy", "effect": "NoSchedule"}, {"key": "team", "effect": "NoSchedule"},
         {"key": "gpunode.dev/transition", "value": "g1", "effect": "NoSchedule"}]},
       "status": {"conditions": [{"type": "GpuHealthy", "status": "False"}]}}
      """;

    /** The cluster has one quarantined Node and nothing else, not even the DRA API. */
    @RegisterExtension
    final MockApi api = MockApi.answering(request -> {
        if (request.startsWith("PATCH")) {
            return NODE.formatted(2);
        }
        if (!request.startsWith("GET") || request.contains("resource.k8s.io")) {
            return null;
        }
        return "{\"items\": [%s]}".formatted(request.startsWith("GET /api/v1/nodes") ? NODE.formatted(1) : "");
    });

    @Test
    void theConditionGoesBeforeTheLabelThatTellsASecondRunToCleanTheNode() throws InterruptedException {
        new UninstallCleanup(api.client, "ns", line -> {}).run();

        assertThat(api.requests())
                .filteredOn(request -> request.startsWith("PATCH"))
                .satisfiesExactly(
                        condition -> assertThat(condition).contains("/nodes/n/status", "GpuHealthy", "delete"),
                        rest -> assertThat(rest)
                                .contains("\"resourceVersion\":\"2\"", "\"key\":\"team\"")
                                .contains(Stream.of("agent", "reboot", "clear-faults", "tainted-devices")
                                        .map(key -> "gpunode.dev/" + key + "\":null")
                                        .toList())
                                .doesNotContain("gpunode.dev/unhealthy", "gpunode.dev/transition"));
    }
}
