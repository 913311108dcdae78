package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;

/** What to do with a deploy label that another tool paused and never restored. */
public record ForeignPauses(
        @Default("Report")
        @JsonPropertyDescription(
                "With Report, the status names the label. With Restore, gpunode also enables the label again.")
        Action action,

        @Default("15m")
        @JsonPropertyDescription("How long the other tool must have been absent before the label is restored.")
        Timespan after) {
    public enum Action {
        @JsonProperty("Report")
        REPORT,
        @JsonProperty("Restore")
        RESTORE
    }
}
