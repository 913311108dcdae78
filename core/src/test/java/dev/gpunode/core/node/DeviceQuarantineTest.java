package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.health.HealthBreaker;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class DeviceQuarantineTest {
    private final TestNode node = new TestNode(
                    "n", TestNode.policy("p", "workload: Container, allocation: Dra, health: {action: Quarantine}"))
            .faulty(FaultClass.RESET);
    private final TestOperator operator = new TestOperator(node);

    /** Reconciles while the faulty GPU has these devices, and another GPU has one too. */
    private void reconcile(String... devices) {
        var faulty = TestApi.gpu(PciAddress.parse("41:00.0"), DeviceId.parse("2330"), "nvidia", 1)
                .withDraDevices(devices.length == 0 ? null : List.of(devices));
        var other = TestApi.gpu(PciAddress.parse("81:00.0"), DeviceId.parse("2330"), "nvidia", 2)
                .withDraDevices(List.of("other"));
        node.report = report -> report.gpus(List.of(faulty, other));
        operator.breaker = new HealthBreaker(Set.of("n"), 1);
        operator.patches.clear();
        operator.reconcile();
    }

    private void assertNothingIsLeftAfterTheFault() {
        node.health = HealthReport.BLANK;
        reconcile("gpu-0");
        assertThat(operator.taintedDevices).isEmpty();
        assertThat(node.taints).isEmpty();
        assertThat(node.annotations).doesNotContainKey(WellKnownKeys.TAINTED_DEVICES);
    }

    @Test
    void onlyTheDevicesOfTheFaultyGpuAreTaintedAndOnlyOnce() {
        reconcile("mig-b", "mig-a");
        assertThat(operator.taintedDevices).containsExactly("mig-a", "mig-b");
        assertThat(DeviceTaints.recordedOn(node.member().node())).isEqualTo(operator.taintedDevices);
        assertThat(node.taints).isEmpty();

        reconcile("mig-a", "mig-b");
        assertThat(operator.patches).isEmpty();
        assertNothingIsLeftAfterTheFault();
    }

    @Test
    void theRulesFollowANewLayout() {
        reconcile("mig-a", "mig-b");
        reconcile("gpu-0");

        assertThat(operator.taintedDevices).containsExactly("gpu-0");
    }

    @Test
    void aClusterWithoutDeviceTaintsIsAskedOnceAndTheNodeIsTainted() {
        operator.hasDeviceTaints = false;
        reconcile("gpu-0");
        assertThat(node.member().node().isQuarantined()).isTrue();
        assertThat(DeviceTaints.recordedOn(node.member().node())).isEmpty();

        reconcile("gpu-0");
        assertThat(operator.patches).isEmpty();
        assertNothingIsLeftAfterTheFault();
    }

    @Test
    void oneKindOfTaintIsAddedBeforeTheOtherGoes() {
        reconcile();
        reconcile("gpu-0");
        assertThat(operator.patches).containsSubsequence("taint [gpu-0]", "end the quarantine");

        reconcile();
        assertThat(operator.patches).containsSubsequence("quarantine the node", "taint []");
    }

    @Test
    void theRulesOfAnInterruptedChangeAreRemovedToo() {
        node.annotations.put(WellKnownKeys.TAINTED_DEVICES, DeviceTaints.CHANGING);
        operator.taintedDevices = List.of("gpu-0");

        assertNothingIsLeftAfterTheFault();
    }

    @Test
    void aRefusedDeletionKeepsTheRecordAndIsRetriedAfterAMinute() {
        reconcile("gpu-0");
        operator.refusesDeviceTaints = true;
        node.health = HealthReport.BLANK;
        reconcile("gpu-0");
        assertThat(node.annotations).containsKey(WellKnownKeys.TAINTED_DEVICES);
        assertThat(operator.patches).containsOnlyOnce("taint []").contains("write GpuHealthy");

        reconcile("gpu-0");
        assertThat(operator.patches).isEmpty();

        operator.now = operator.reconcile();
        assertThat(operator.now).isEqualTo(TestNode.NOW.plusSeconds(60));
        operator.refusesDeviceTaints = false;
        assertNothingIsLeftAfterTheFault();
    }

    @Test
    void aNewFaultDoesNotWaitForTheRetryOfADeletion() {
        node.annotations.put(WellKnownKeys.TAINTED_DEVICES, DeviceTaints.retryingAt(TestNode.NOW.plusSeconds(60)));
        reconcile("gpu-0");
        assertThat(operator.taintedDevices).containsExactly("gpu-0");
    }

    @Test
    void aDamagedRetryTimeIsDueAtOnce() {
        node.annotations.put(WellKnownKeys.TAINTED_DEVICES, "(retry at noon)");
        operator.taintedDevices = List.of("gpu-0");
        assertNothingIsLeftAfterTheFault();
    }
}
