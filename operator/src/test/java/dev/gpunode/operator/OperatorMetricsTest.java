package dev.gpunode.operator;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.TestNode;
import dev.gpunode.operator.reconcile.Caches;
import dev.gpunode.operator.reconcile.FleetCache;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.javaoperatorsdk.operator.api.reconciler.Constants;
import io.javaoperatorsdk.operator.processing.GroupVersionKind;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OperatorMetricsTest {
    private final OperatorMetrics metrics = new OperatorMetrics();
    private final FleetCache cache = Caches.silent();

    private List<String> scrape(boolean leading) throws IOException {
        var server = metrics.serve("127.0.0.1:0", cache, () -> leading);
        var url = URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/metrics")
                .toURL();
        try (var page = url.openStream()) {
            return new String(page.readAllBytes(), StandardCharsets.UTF_8)
                    .lines()
                    .toList();
        } finally {
            server.stop(0);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void onlyTheLeaderReportsOnTheFleet(boolean leading) throws IOException {
        Caches.put(cache, new TestNode("n", TestNode.policy("1")));

        var lines = scrape(leading);

        assertThat(lines).contains(leading ? "gpunode_leader 1.0" : "gpunode_leader 0.0");
        assertThat(lines.stream().anyMatch(line -> line.startsWith("gpunode_nodes")))
                .isEqualTo(leading);
    }

    @Test
    void reconcilesAreCountedWithNoSeriesForEachNode() throws IOException {
        var sdk = metrics.forSdk();
        Map<String, Object> metadata = Map.of(Constants.RESOURCE_GVK_KEY, GroupVersionKind.gvkFor(Node.class));
        for (var name : List.of("gpu-1", "gpu-2")) {
            var node = new NodeBuilder()
                    .withNewMetadata()
                    .withName(name)
                    .endMetadata()
                    .build();
            sdk.finishedReconciliation(node, metadata);
            sdk.failedReconciliation(node, new IllegalStateException(), metadata);
            sdk.finishedReconciliation(node, metadata);
        }

        assertThat(scrape(false))
                .contains(
                        "gpunode_reconciliations_total{outcome=\"success\"} 4.0",
                        "gpunode_reconciliations_total{outcome=\"error\"} 2.0",
                        "operator_sdk_reconciliations_success_total{kind=\"Node\"} 4.0")
                .noneMatch(line -> line.contains("gpu-1"));
    }
}
