package dev.gpunode.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class ReasonTest {
    @Test
    void theManualHasEveryReason() throws IOException {
        var page = Files.readString(Path.of("../docs/reference/reasons.md"));
        assertThat(Reason.values()).allSatisfy(reason -> assertThat(page).contains("`" + reason + "`"));
    }

    @Test
    void aReasonFromALaterReleaseDoesNotBreakAReader() {
        var finding = new KubernetesSerialization()
                .unmarshal("{\"reason\": \"NotYetInvented\", \"message\": \"m\"}", StatusReason.class);
        assertThat(finding).isEqualTo(StatusReason.of(Reason.UNKNOWN, "m"));
    }
}
