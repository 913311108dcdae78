package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.TestHost;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ResetRulesTest {
    private static final List<PciAddress> GPUS =
            Stream.of("10:00.0", "20:00.0", "30:00.0").map(PciAddress::parse).toList();
    private static final String V100 = "10de:1db1";

    private static TestHost three(String model) {
        var host = new TestHost().gpu("40:00.0", "10de:1b80", "nvidia");
        GPUS.forEach(gpu -> host.gpu(gpu.toString(), model, "nvidia"));
        return host;
    }

    private static Optional<List<PciAddress>> groupOfFirst(TestHost built, Map<PciAddress, Boolean> links) {
        var host = built.build();
        var reading = new HealthReading(List.of(), List.of(), List.of(), Set.of(), 0, null, null, links, false);
        return ResetRules.groupOf(host.at(GPUS.get(0)).orElseThrow(), host, reading);
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
            T4, 10de:1eb8, , 1
            P100 with unknown links, 10de:15f9, , 3
            V100 behind switches, 10de:1db8, RUNNING, 3
            A100 with direct links, 10de:20b5, , 1
            A100 behind switches, 10de:20b0, RUNNING, 1
            A100 without Fabric Manager, 10de:20b0, STOPPED, 3
            A100 that may lack Fabric Manager, 10de:20b0, UNKNOWN, 3
            A100 with NVLink turned off, 10de:20b0, NOT_NEEDED, 1
            H100 without Fabric Manager, 10de:2330, ABSENT, 1
            """)
    void followsTheRulesOfEachBoard(String board, String model, Fabric.Manager manager, int together) {
        var host = three(model);
        if (manager != null) {
            host.fabric = new Fabric(List.of(PciAddress.parse("05:00.0")), List.of(), manager);
        }
        assertThat(groupOfFirst(host, Map.of())).as(board).contains(GPUS.subList(0, together));
    }

    @Test
    void beforeAmpereOnlyTheGpusWithActiveLinksAreResetTogether() {
        assertThat(groupOfFirst(three(V100), Map.of(GPUS.get(0), true, GPUS.get(1), true, GPUS.get(2), false)))
                .contains(GPUS.subList(0, 2));
        assertThat(groupOfFirst(three(V100), Map.of(GPUS.get(0), false, GPUS.get(1), true)))
                .contains(GPUS.subList(0, 1));
    }

    @Test
    void onlyARebootHelpsIfAPeerCannotBeReset() {
        assertThat(groupOfFirst(three(V100).bind("20:00.0", "vfio-pci"), Map.of()))
                .isEmpty();
        var lost = three(V100);
        lost.offTheBus.add(GPUS.get(2));
        assertThat(groupOfFirst(lost, Map.of())).isEmpty();
    }
}
