package dev.gpunode.core.operand;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.PodSettings;
import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Checks every definition in the catalog, including those that are added later. */
class OperandKindTest {
    /** The MPS control daemon has no field of its own. It runs the image of the device plugin. */
    static Stream<OperandKind> kindsWithAFieldOfTheirOwn() {
        return Arrays.stream(OperandKind.values()).filter(kind -> kind != OperandKind.MPS_CONTROL_DAEMON);
    }

    @ParameterizedTest
    @MethodSource("kindsWithAFieldOfTheirOwn")
    void itsPolicyFieldDisruptsWhatItsRoleSays(OperandKind kind) {
        assertThat(FieldDisruptions.of(kind.policyField() + ".image"))
                .as("the field %s of OperandsSpec", kind.policyField())
                .contains(kind.role().disruption());
    }

    @ParameterizedTest
    @EnumSource
    void itIsRecognizedByItsRevisionLabel(OperandKind kind) {
        assertThat(OperandKind.revisionsIn(Map.of(kind.revisionLabel(), "r", "other", "x")))
                .containsOnly(entry(kind, "r"));
    }

    @ParameterizedTest
    @EnumSource
    void onlyADriverWaitsForItsDriver(OperandKind kind) {
        assertThat(kind.readiness() == Readiness.DRIVER_LOADED).isEqualTo(kind.loadsDriver());
        assertThat(OperandKind.drivers().contains(kind)).isEqualTo(kind.loadsDriver());
        assertThat(OperandKind.users().contains(kind))
                .isEqualTo(!kind.loadsDriver() && kind != OperandKind.CLAIM_CHECK);
    }

    @Test
    void noTwoOperandsShareALabel() {
        assertThat(OperandKind.values()).extracting(OperandKind::deployLabel).doesNotHaveDuplicates();
    }

    @Test
    void everyOperandFieldOfThePolicyHasADefinition() {
        var fields = Stream.of(GpuNodePolicySpec.class.getRecordComponents())
                .filter(field -> PodSettings.class.isAssignableFrom(field.getType()))
                .map(RecordComponent::getName)
                .toList();
        assertThat(OperandKind.values()).extracting(OperandKind::policyField).hasSameElementsAs(fields);
    }

    @ParameterizedTest
    @CsvSource({
        "device-plugin, true",
        "container-toolkit, true",
        "mig-manager, true",
        "nvsm, true",
        "driver, false",
        "vgpu-manager, false",
        "gpunode-validator, false",
        "vfio-manager, false",
        "unheard-of, false"
    })
    void onlyTheLabelsOfKnownConsumersArePaused(String name, boolean paused) {
        assertThat(DeployLabels.gatesConsumer(DeployLabels.PREFIX + name)).isEqualTo(paused);
    }
}
