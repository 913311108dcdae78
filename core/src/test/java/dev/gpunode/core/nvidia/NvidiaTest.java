package dev.gpunode.core.nvidia;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The names and numbers that NVIDIA's driver uses. */
class NvidiaTest {
    @ParameterizedTest
    @CsvSource({"195, 3, /dev/nvidia3", "195, 255, /dev/nvidiactl", "1, 3,"})
    void aDeviceNumberGivesTheUsualNameOfANode(long major, long minor, String name) {
        assertThat(Nvidia.nodeNumbered(major << 8 | minor)).isEqualTo(Optional.ofNullable(name));
    }

    @Test
    void theInformationFileNamesTheUuidAndTheNode() {
        var information = "Model: x\nGPU UUID: \t GPU-a1\nDevice Minor: \t 2";
        assertThat(Nvidia.uuidIn(information)).contains("GPU-a1");
        assertThat(Nvidia.nodeIn(information).map(Nvidia::migDirectoryOf))
                .contains("proc/driver/nvidia/capabilities/gpu2/mig");
    }

    @ParameterizedTest
    @CsvSource({"2901, true", "3182, true", "2bb5, false", "2330, false"})
    void onlyBlackwellBoardsHideTheirSwitchesBehindABridge(String device, boolean expected) {
        assertThat(NvSwitch.mayBeBehindBridge(DeviceId.parse(device))).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource({"20b0, 7g.40gb", "20b2, 7g.80gb", "2321, 7g.94gb", "2335, 7g.141gb", "20b7, 4g.24gb", "2bb5, 4g.96gb"})
    void eachKnownModelHasOneProfileForTheWholeGpu(String device, String whole) {
        assertThat(MigProfile.offered(MigProfile.knownFor(DeviceId.parse(device))))
                .containsEntry(whole, 1);
    }
}
