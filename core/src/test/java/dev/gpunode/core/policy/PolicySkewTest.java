package dev.gpunode.core.policy;

import static dev.gpunode.core.TestTargets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.skew.UnknownFieldFilter;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicySkewTest {
    @ParameterizedTest
    @CsvSource({
        "later, Keep, false, true",
        "later, Keep, true, false",
        "later, Restore, true, true",
        "onLeaveLater, Keep, true, true"
    })
    void anUnknownFieldStopsAPolicyThatWouldChangeNodes(String field, String onLeave, boolean deleted, boolean stops) {
        var policy = policy("onLeave: " + onLeave);
        policy.getMetadata().setDeletionTimestamp(deleted ? "2026-01-01T00:00:00Z" : null);
        assertThat(PolicySkew.of(policy)).isEmpty();
        var json = new ObjectMapper();
        var written = json.createObjectNode();
        written.putObject("spec").put(field, 1);

        policy.keep(UnknownFieldFilter.sift(written, GpuNodePolicy.class, json).unknowns());

        assertThat(PolicySkew.of(policy).stream()).hasSize(stops ? 1 : 0).allSatisfy(skew -> {
            assertThat(skew.reason()).isEqualTo(Reason.UNKNOWN_SPEC_FIELD);
            assertThat(skew.message()).contains("spec." + field);
        });
    }
}
