package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.operand.DeployLabels;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class LabelPauseTest {
    private static String key(String name) {
        return DeployLabels.PREFIX + name;
    }

    @Test
    void pausesOnlyConsumersThatAreSwitchedOn() {
        var labels = Map.of(
                key("device-plugin"),
                "true",
                key("dcgm"),
                "custom",
                key("nvsm"),
                "false",
                key("client"),
                "",
                key("mig-manager"),
                "x_paused-for-driver-upgrade",
                key("vfio-manager"),
                "true",
                key("driver"),
                "true",
                "pool",
                "true");
        assertThat(LabelPause.enabled(labels))
                .containsOnly(entry(key("device-plugin"), "true"), entry(key("dcgm"), "custom"));
        assertThat(LabelPause.foreign(labels)).containsOnlyKeys(key("mig-manager"));
    }

    @Test
    void restoresOnlyWhatStillHoldsOurValueAndDropsTheJournalInTheSamePatch() {
        var earlier = Map.of(key("dcgm"), "custom", key("nvsm"), "true", key("client"), "true");
        var change = LabelPause.restore(earlier, Map.of(key("dcgm"), LabelPause.PAUSED, key("nvsm"), "false"));
        assertThat(change.labels()).containsOnly(entry(key("dcgm"), Optional.of("custom")));
        assertThat(change.annotations()).containsOnly(entry(WellKnownKeys.JOURNAL, Optional.empty()));
    }
}
