package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.Fuzz;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PcieErrorsTest {
    private static final PciAddress GPU = PciAddress.parse("41:00.0");
    private static final String FATAL = "Undefined 0\nData Link Protocol 7\nSurprise Down Error 0\nTOTAL_ERR_FATAL 2";

    private static PcieErrors read(Map<String, String> own, Map<String, String> port) {
        return PcieErrors.of(
                GPU, name -> Optional.ofNullable(own.get(name)), name -> Optional.ofNullable(port.get(name)));
    }

    @Test
    void onlyAFatalErrorOfTheGpuOrItsPortIsAFault() {
        var errors = read(
                Map.of(
                        "aer_dev_fatal",
                        "TOTAL_ERR_FATAL 0",
                        "aer_dev_nonfatal",
                        "TOTAL_ERR_NONFATAL 1",
                        "aer_dev_correctable",
                        "RxErr 9\nTOTAL_ERR_COR 9"),
                Map.of("aer_dev_fatal", FATAL));
        assertThat(PcieErrors.NONE.and(errors).counted())
                .extracting(it -> it.finding().key().code() + " " + it.finding().faultClass() + " " + it.number())
                .containsExactly("PortAerFatal REBOOT 2", "AerNonFatal IGNORE 1", "AerCorrectable IGNORE 9");
        assertThat(PcieErrors.of(GPU, PcieErrors.Attributes.UNKNOWN, PcieErrors.Attributes.UNKNOWN))
                .isEqualTo(PcieErrors.NONE);
    }

    @ParameterizedTest
    @CsvSource({
        "16, 16, 16, false",
        "8, 16, 16, true",
        "8, 16, 8, false",
        "4, 8, 16, true",
        "8, 16, 255, false",
        "0, 16, 16, false",
        "63, 16, 16, false"
    })
    void aLinkIsNarrowOnlyIfBothEndsCouldDoBetter(String current, String own, String port, boolean narrow) {
        var errors = read(Map.of("current_link_width", current, "max_link_width", own), Map.of("max_link_width", port));
        assertThat(errors.present())
                .hasSize(narrow ? 1 : 0)
                .allMatch(finding -> finding.faultClass() == FaultClass.IGNORE);
    }

    @Test
    void noDamageThrowsOrCountsZero() {
        Fuzz.on(
                FATAL,
                text -> assertThat(PcieErrors.of(GPU, name -> Optional.of(text), PcieErrors.Attributes.UNKNOWN)
                                .counted())
                        .allMatch(counter -> counter.number() > 0),
                null);
    }
}
