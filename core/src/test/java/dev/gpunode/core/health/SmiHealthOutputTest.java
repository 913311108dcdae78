package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.Fuzz;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SmiHealthOutputTest {
    private static final PciAddress GPU = PciAddress.parse("41:00.0");
    private static final String HELP = """
            List of valid properties to query for the switch "--query-gpu":

            "pci.bus_id" or "gpu_bus_id"
            The address.

            "gpu_recovery_action"
            What to do. See also "remapped_rows.pending".

            "retired_pages.pending"
            Pages.

            "fabric.state"
            "fabric.status"
            """;
    private static final List<String> FIELDS =
            List.of("gpu_recovery_action", "retired_pages.pending", "fabric.state", "fabric.status");

    private static Map<SmiCondition, Boolean> conditions(List<String> fields, String values) {
        var conditions = new HashMap<>(SmiHealthOutput.answers("00000000:41:00.0, " + values + "\n", fields)
                .get(GPU)
                .conditions());
        assertThat(conditions.remove(SmiCondition.HUNG)).isFalse();
        return conditions;
    }

    @Test
    void asksOnlyForTheFieldsThatTheHelpLists() {
        assertThat(SmiHealthOutput.fields(HELP)).isEqualTo(FIELDS);
        assertThat(SmiHealthOutput.fields("NVIDIA-SMI has failed")).isEmpty();
        assertThat(String.join(
                        " ", SmiHealthOutput.query(List.of(GPU, PciAddress.parse("81:00.0")), FIELDS.subList(0, 2))))
                .isEqualTo(
                        "-i 0000:41:00.0,0000:81:00.0 --query-gpu=pci.bus_id,gpu_recovery_action,retired_pages.pending --format=csv,noheader,nounits");
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
            gpu_recovery_action, None, Reset, RESET_REQUIRED
            gpu_recovery_action, None, Drain and Reset, RESET_REQUIRED
            gpu_recovery_action, None, Node Reboot, REBOOT_REQUIRED
            ecc.errors.uncorrected.volatile.total, 0, 2, UNCORRECTED_ERRORS
            ecc.errors.uncorrected.aggregate.sram.thresholdExceeded, No, Yes, SRAM_THRESHOLD
            remapped_rows.pending, No, Yes, ROW_REMAP_PENDING
            remapped_rows.failure, 0, 1, ROW_REMAP_FAILED
            retired_pages.pending, No, Yes, PAGE_RETIREMENT_PENDING
            """)
    void eachFieldIsHealthyFaultyOrUnknown(String field, String healthy, String faulty, SmiCondition condition) {
        assertThat(conditions(List.of(field), healthy))
                .containsEntry(condition, false)
                .doesNotContainValue(true);
        assertThat(conditions(List.of(field), faulty)).isEqualTo(Map.of(condition, true));
        assertThat(conditions(List.of(field), "[GPU requires reset]"))
                .isEqualTo(Map.of(SmiCondition.RESET_REQUIRED, true));
        for (var unknown : List.of("[N/A]", "N/A", "[Not Supported]", "[Unknown Error]", "", "-1", "Something New")) {
            assertThat(conditions(List.of(field), unknown)).as(unknown).isEmpty();
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            Completed, Success | false
            In Progress, [N/A] | true
            Completed, Insufficient Resources | true
            Completed, [N/A] |
            [N/A], [N/A] |
            Not Started, Success |
            """)
    void theStatusOfTheFabricCountsOnlyOnceItsRegistrationHasCompleted(String values, Boolean outside) {
        assertThat(conditions(FIELDS.subList(2, 4), values).get(SmiCondition.FABRIC_NOT_READY))
                .isEqualTo(outside);
    }

    @Test
    void aRowCountsOnlyIfItIsComplete() {
        var output =
                "Unable to determine the device handle for GPU1: 0000:81:00.0: Unknown Error\n00000000:41:00.0, None, No, In Progress, N/A\n";
        for (int length = 0; length < output.length(); length++) {
            assertThat(SmiHealthOutput.answers(output.substring(0, length), FIELDS))
                    .isEmpty();
        }
        assertThat(SmiHealthOutput.answers(output, FIELDS)).containsOnlyKeys(GPU);
        assertThat(SmiHealthOutput.answers(output, FIELDS.subList(0, 3))).isEmpty();
    }

    @Test
    void aCardWithNoBridgeHasNoActiveLink() {
        var gpu = "GPU 0: Tesla V100-SXM2-16GB (UUID: GPU-1)\n";
        assertThat(SmiHealthOutput.linkQuery(GPU)).containsExactly("nvlink", "-s", "-i", "0000:41:00.0");
        assertThat(SmiHealthOutput.hasActiveLink(gpu + "\t Link 0: <inactive>\n\t Link 1: 25.781 GB/s\n"))
                .contains(true);
        assertThat(SmiHealthOutput.hasActiveLink(gpu + "\t Link 0: <inactive>\n"))
                .contains(false);
        assertThat(SmiHealthOutput.hasActiveLink(
                        gpu + "NVML: Unable to retrieve NVLink information as all links are inActive\n"))
                .contains(false);
        assertThat(SmiHealthOutput.hasActiveLink("")).contains(false);
        assertThat(SmiHealthOutput.hasActiveLink("No devices were found\n")).isEmpty();
    }

    @Test
    void noDamageToAHealthyAnswerThrowsOrCallsForARepair() {
        var fields = List.of("gpu_recovery_action", "remapped_rows.pending", "remapped_rows.failure");
        Fuzz.on(
                "00000000:41:00.0, None, No, [N/A]\n00000000:81:00.0, None, [N/A], No\n",
                text -> assertThat(SmiHealthOutput.answers(text, fields).values())
                        .noneMatch(answer -> answer.conditions().containsValue(true)),
                null);
        Fuzz.on(HELP, text -> assertThat(SmiHealthOutput.fields(text)).doesNotHaveDuplicates(), null);
        Fuzz.on(
                "GPU 0: T4 (UUID: GPU-1)\n\t Link 0: <inactive>\n",
                text -> assertThat(SmiHealthOutput.hasActiveLink(text)).isNotEqualTo(Optional.of(true)),
                null);
    }
}
