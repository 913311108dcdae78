package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.TestTargets;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DraPolicyTest {
    private static GpuNodePolicySpec withGates(String gates) {
        return TestTargets.spec("allocation: Dra, draDriver: {env: [{name: FEATURE_GATES, value: '" + gates + "'}]}");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        allocation: DRA                                          | spec.allocation: "DRA" is not one of
        workload: Passthrough, allocation: Dra                   | spec.allocation: Dra serves only GPUs with workload Container
        allocation: Dra, sharing: {strategy: TimeSlicing, replicas: 2} | spec.sharing: sharing is a feature of the device plugin
        allocation: Dra, devicePlugin: {source: External}        | keep the device plugin off the node
        allocation: Dra, draDriver: {source: None}               | gpunode must run the DRA driver
        draDriver: {env: [{name: FEATURE_GATES, valueFrom: {secretKeyRef: {name: s, key: k}}}]} | must be a plain value
        """)
    void aPolicyThatCannotWorkIsRefused(String fields, String message) {
        assertThatThrownBy(() -> TestTargets.spec(fields))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining(message);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "DynamicMIG=true",
                "MPSSupport=false, PassthroughSupport = T",
                "AllAlpha=1",
                "DynamicMIG=false,DynamicMIG=TRUE",
                "$(GATES)"
            })
    void aGateThatChangesTheHardwareIsRefused(String gates) {
        assertThatThrownBy(() -> withGates(gates)).hasMessageStartingWith("spec.draDriver.env: FEATURE_GATES");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "TimeSlicingSettings=true",
                "DynamicMIG=false,TimeSlicingSettings=true",
                "PassthroughSupport=0"
            })
    void otherGatesAreAccepted(String gates) {
        assertThat(withGates(gates).draDriver().env()).hasSize(1);
    }

    @Test
    void writingTheDefaultsChangesNothing() {
        assertThat(TestTargets.spec("allocation: DevicePlugin").revision())
                .isEqualTo(TestTargets.spec("priority: 0").revision());
        assertThat(Assignment.of("p", TestTargets.spec("allocation: Dra, draDriver: {}"))
                        .software())
                .isEqualTo(
                        Assignment.of("p", TestTargets.spec("allocation: Dra")).software());
    }
}
