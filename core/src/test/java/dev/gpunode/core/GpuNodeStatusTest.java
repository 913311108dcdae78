package dev.gpunode.core;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.node.GpuNode;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import org.junit.jupiter.api.Test;

class GpuNodeStatusTest {
    @Test
    void anAgentsReportKeepsThePhaseThatTheOperatorWrote() {
        var json = new KubernetesSerialization();
        var read = json.unmarshal("{\"status\": {\"phase\": \"Draining\"}}", GpuNode.class);

        var written = read.with(
                read.getSpec(), read.getStatus().withReport(TestApi.report().build()));

        assertThat(json.convertValue(written, JsonNode.class)
                        .at("/status/phase")
                        .asText())
                .isEqualTo("Draining");
    }
}
