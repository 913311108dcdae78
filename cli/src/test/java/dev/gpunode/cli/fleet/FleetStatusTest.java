package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.GPU_1;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static dev.gpunode.cli.Fleets.withStatus;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.cluster.Phase;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FleetStatusTest {
    private final GpuNodePolicy pods = policy("a", "workload: Container");
    private final GpuNodePolicy split =
            policy("a", "workload: Container, gpus: [{match: {indexes: [1]}, workload: Passthrough}]");

    private FleetStatus status(GpuNodePolicy policy, Machine... machines) {
        var fleet = fleet(List.of(policy), machines);
        return FleetStatus.of(fleet.policies(), fleet.gpuNodes(), NOW);
    }

    @Test
    void eachGpuShowsItsDriverItsUseAndWhereItIsGoing() {
        var moving = new Machine("gpu-1")
                .under(pods)
                .applied(GPU_0, GPU_1)
                .under(split)
                .journal(true, Map.of());
        var missing = new Machine("gpu-2")
                .under(split)
                .applied(GPU_0, GPU_1, "0000:c1:00.0")
                .state(Reason.DEVICE_MISSING, "Gone.");

        assertThat(status(split, missing, moving).render(NOW, false)).endsWith("""
                NODE    POLICY   STATE                               SINCE   GPU            DEVICE      DRIVER             USE                        MODEL
                gpu-1   a        Transitioning (changing the host)   5m      0000:41:00.0   10de:1eb1   nvidia 580.82.07   Container                  10de:1eb1
                                                                             0000:81:00.0   10de:1eb1   nvidia 580.82.07   Container -> Passthrough   10de:1eb1
                gpu-2   a        DeviceMissing                       5m      0000:41:00.0   10de:1eb1   nvidia 580.82.07   Container                  10de:1eb1
                                                                             0000:81:00.0   10de:1eb1   nvidia 580.82.07   Container                  10de:1eb1
                                                                             0000:c1:00.0   10de:1eb1   MISSING            Container                  10de:1eb1

                For the cause and the remedy: kubectl gpunode why gpu-2
                """);
    }

    @Test
    void aPolicyIsNotReadyWhileItsStatusIsOfAnEarlierGeneration() {
        withStatus(
                pods,
                "conditions: [{type: Ready, status: 'True', observedGeneration: 1, reason: Converged, message: ''}]");
        var node = new Machine("gpu-1").under(pods).state(Reason.CONVERGED, "");
        assertThat(status(pods, node).allReady()).isTrue();

        pods.getMetadata().setGeneration(2L);
        assertThat(status(pods, node).allReady()).isFalse();
    }

    @Test
    void aNodeIsNotReadyUntilTheOperatorHasActedOnItsPolicy() {
        assertThat(status(pods, new Machine("gpu-1")).nodes().get(0).ready()).isTrue();
        assertThat(status(pods, new Machine("gpu-1").label("pool", "a"))
                        .nodes()
                        .get(0)
                        .ready())
                .isFalse();
        assertThat(status(split, new Machine("gpu-1").under(pods).state(Reason.CONVERGED, ""))
                        .nodes()
                        .get(0)
                        .ready())
                .isFalse();
    }

    @ParameterizedTest
    @CsvSource({
        "IDLE,",
        "REQUESTED,",
        "DRAINING,draining",
        "DRAINED,pausing operands",
        "PAUSING,pausing operands",
        "ACTING,changing the host",
        "RESTORING,changing the host",
        "ROLLING_BACK,rolling back",
        "RELEASING,releasing"
    })
    void eachPhaseKeepsItsDocumentedText(Phase phase, String text) {
        assertThat(NodeStatus.describe(phase)).isEqualTo(text);
    }

    @Test
    void aGrantOverridesTheWaitThatTheConditionStillReports() {
        var status =
                status(pods, new Machine("gpu-1").under(pods).granted().state(Reason.WAITING_FOR_BUDGET, "It waits."));
        assertThat(status.render(NOW, false))
                .contains("Transitioning (draining)")
                .doesNotContain("kubectl gpunode why");
        assertThat(Serializer.json(status)).contains("\"phase\": \"draining\"");
        assertThat(Serializer.json(status(pods, new Machine("gpu-1")))).doesNotContain("phase");
    }

    @Test
    void aWatchPrintsOnlyWhatChanged() {
        var still = new Machine("gpu-1").under(pods);
        var before = status(pods, still, new Machine("gpu-2").under(pods), new Machine("gpu-3"));
        var after = status(pods, still, new Machine("gpu-2").under(pods).journal(false, Map.of()));

        assertThat(after.changesSince(before, "12:00:00").render(false)).isEqualTo("""
                12:00:00  node/gpu-2  Transitioning (pausing operands)
                12:00:00  node/gpu-3  gone
                """);
    }

    @Test
    void colourDoesNotMoveColumnsAndEscapeCodesInAReportAreNotPrinted() {
        var status = status(pods, new Machine("gpu-1").under(pods).report("driverVersion", "\033[2J"));

        assertThat(status.render(NOW, false)).doesNotContain("\033");
        assertThat(status.render(NOW, true))
                .contains("\033")
                .satisfies(text ->
                        assertThat(text.replaceAll("\033\\[[0-9]+m", "")).isEqualTo(status.render(NOW, false)));
    }

    @Test
    void aGpuOnVfioAndAMissingOneOfTheSameModelShowItsName() {
        var gpu = Map.of(
                "address", GPU_0, "deviceId", "10de:1eb1", "driver", "vfio-pci", "model", "NVIDIA Quadro RTX 4000");
        var status = status(
                pods, new Machine("gpu-1").under(pods).applied(GPU_0, GPU_1).report("gpus", List.of(gpu)));

        assertThat(status.render(NOW, false).lines().filter(line -> line.endsWith("NVIDIA Quadro RTX 4000")))
                .hasSize(2);
        assertThat(Serializer.json(status))
                .contains("\"deviceId\": \"10de:1eb1\"", "\"model\": \"NVIDIA Quadro RTX 4000\"");
    }
}
