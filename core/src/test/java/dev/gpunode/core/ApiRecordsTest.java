package dev.gpunode.core;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.Timespan;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.time.Duration;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ApiRecordsTest {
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

    @ParameterizedTest
    @CsvSource({"500ms, PT0.5S", "0s, PT0S", "1.5m, PT90S", "1h2m3s4ms, PT1H2M3.004S", "5,", "-1s,", "1d,"})
    void aDurationMayBeZeroOrHaveMilliseconds(String text, Duration expected) {
        assertThat(Timespan.durationOf(text)).isEqualTo(Optional.ofNullable(expected));
    }

    @Test
    void anEnumIsSpelledAsInTheApi() {
        assertThat(WireNames.of(PastTransition.Outcome.ROLLED_BACK)).isEqualTo("RolledBack");
        assertThat(WireNames.of(Reason.NO_IOMMU)).isEqualTo("NoIommu");
    }
}
