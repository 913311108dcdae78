package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Why the GPUs of a node that matches its target cannot be used, and which markers it gets. */
class NodeReadinessTest extends PlanFixture {
    private static final Map<String, Long> ONE_GPU = Map.of("nvidia.com/gpu", 1L);

    static Stream<Arguments> unavailable() {
        var all = "driver-ready runtime-ready toolkit-ready";
        var unchecked = "driver-ready runtime-ready";
        var emptyMig = new Mig.Capable(true, true, List.of(), List.of(), Set.of());
        return Stream.of(
                row(
                        "the driver crashes",
                        n -> n.setPod(OperandKind.DRIVER, false, 1, null),
                        Reason.OPERAND_NOT_READY,
                        "CrashLoopBackOff",
                        ""),
                row(
                        "the driver is not loaded",
                        n -> n.host.modules.clear(),
                        Reason.OPERAND_NOT_READY,
                        "The driver",
                        ""),
                row(
                        "the driver is disabled",
                        n -> n.labels.put(OperandKind.DRIVER.deployLabel(), "false"),
                        Reason.OPERAND_DISABLED,
                        "driver=false",
                        all),
                row(
                        "a GPU is unbound",
                        n -> n.host.bind(GPU, null),
                        Reason.OPERAND_NOT_READY,
                        "has taken GPU " + GPU,
                        ""),
                row(
                        "the toolkit has no pod",
                        n -> n.pods.removeIf(pod -> pod.runs(OperandKind.TOOLKIT)),
                        Reason.OPERAND_NOT_READY,
                        "no pod",
                        "driver-ready"),
                row(
                        "the check is from an earlier boot",
                        n -> n.validated(0, 0, "boot boot-0\n" + GPU),
                        Reason.OPERAND_NOT_READY,
                        "validator",
                        unchecked),
                row(
                        "the check failed once",
                        n -> n.validated(1, 1, "no device"),
                        Reason.OPERAND_NOT_READY,
                        "validator",
                        unchecked),
                row(
                        "the check keeps failing",
                        n -> n.validated(1, 3, "no device"),
                        Reason.VALIDATION_FAILED,
                        "no device",
                        unchecked),
                row(
                        "the check missed a GPU",
                        n -> n.validated(0, 0, "boot boot-1"),
                        Reason.VALIDATION_FAILED,
                        "did not see GPU " + GPU,
                        all),
                row(
                        "MIG has no instance",
                        n -> n.host.mig.put(ADDRESS, emptyMig),
                        Reason.NOT_ADVERTISED,
                        "has no instance",
                        all),
                row(
                        "the plugin crashes",
                        n -> n.setPod(OperandKind.DEVICE_PLUGIN, false, 1, null),
                        Reason.OPERAND_NOT_READY,
                        "device-plugin",
                        all));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void unavailable(Consumer<PlanFixture> fault, Reason reason, String words, String markers) {
        run(MANAGED);
        assertThat(readiness().unavailableReason(ONE_GPU)).isEmpty();
        fault.accept(this);
        assertOnly(readiness().unavailableReason(ONE_GPU).stream().toList(), reason, words);
        assertThat(String.join(" ", readiness().markers().keySet())).isEqualTo(markers);
    }

    @Test
    void aCrashingAddOnOnlyDegradesTheNodeAndItsPodIsNamedAsARemedy() {
        run(MANAGED);
        setPod(OperandKind.FEATURE_DISCOVERY, false, 1, null);
        assertThat(readiness().unavailableReason(ONE_GPU)).isEmpty();
        assertThat(readiness().degradedReason().orElseThrow().remedies())
                .containsExactly(Remedy.inspectPod("ns", "feature-discovery"));
    }

    @Test
    void tooFewGpusAreAShortageOnlyAfterThePluginHasBeenReadyForAWhile() {
        run(MANAGED);
        setPod(OperandKind.DEVICE_PLUGIN, true, 0, null);
        assertThat(readiness().isShortSince(Instant.EPOCH.plusSeconds(1), Map.of()))
                .isTrue();
        assertThat(readiness().isShortSince(Instant.EPOCH, Map.of())).isFalse();
        assertThat(readiness().isShortSince(Instant.EPOCH.plusSeconds(1), ONE_GPU))
                .isFalse();
    }

    @ParameterizedTest
    @CsvSource({"GH100, true", "2330, true", "22ba, false", "GH100_AUDIO, false", "gpu, false"})
    void onlyAResourceWithGpusCountsForPassthrough(String resource, boolean counts) {
        host.device("0000:41:00.1", "10de:22ba", 0x040300, null, 0x41);
        run(PASSTHROUGH);
        assertThat(readiness()
                        .unavailableReason(Map.of("nvidia.com/" + resource, 1L))
                        .isEmpty())
                .isEqualTo(counts);
        assertThat(readiness().markers()).containsEntry("workload-type", "vm-passthrough");
    }

    @Test
    void missingPartitionsHoldBackEveryMarker() {
        run(MANAGED + "\nmig: {1g.10gb: 1}");
        assertOnly(readiness().unavailableReason(ONE_GPU).stream().toList(), Reason.OPERAND_NOT_READY, "MIG instances");
        assertThat(readiness().markers()).isEmpty();
    }

    @Test
    void nothingIsAwaitedWhileTheDriverIsDisabled() {
        run(MANAGED);
        assertThat(readiness().operandsToAwait()).isEqualTo(Operand.allOf(past.applied()));
        labels.put(OperandKind.DRIVER.deployLabel(), "false");
        assertThat(readiness().operandsToAwait()).isEmpty();
    }

    @Test
    void anotherOperatorsToolkitWritesItsOwnMarkers() {
        run(MANAGED + "\ntoolkit: {source: External}");
        assertThat(readiness().ownMarkers()).contains("runtime-ready").doesNotContain("driver-ready", "toolkit-ready");
        assertThat(readiness().unattendedSettings()).contains("NVIDIA_DRIVER_ROOT=/run/nvidia/driver");
    }
}
