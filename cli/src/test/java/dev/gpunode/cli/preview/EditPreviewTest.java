package dev.gpunode.cli.preview;

import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class EditPreviewTest {
    private final Preview preview = PreviewBuilder.of(
                    fleet(List.of(policy("a", "workload: Container"))),
                    List.of(policy(
                            "a",
                            "workload: Container, startupTaint: new, driver: {env: [{name: KEY, value: hunter2}]}")),
                    NOW)
            .build(Map.of(), DraFacts.NONE);

    @Test
    void aPolicyThatSelectsNoNodeDoesNotGoThrough() {
        assertThat(preview.canProceed()).isFalse();
        assertThat(preview.render(NOW, false)).contains("No node has the labels of its nodeSelector");
    }

    @Test
    void eachChangedFieldIsNamedWithWhatItDisruptsAndNoValue() {
        assertThat(preview.render(NOW, false))
                .containsSubsequence(
                        "spec.driver.env", "workloads leave every GPU", "spec.startupTaint", "updated in place")
                .doesNotContain("hunter2");
    }
}
