package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.operand.DeployLabels;
import io.fabric8.kubernetes.api.model.PodBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ForeignPauseTest {
    private static final String KEY = DeployLabels.PREFIX + "device-plugin";

    @ParameterizedTest
    @CsvSource({
        "paused-for-vgpu-change, true",
        "paused-for-driver-upgrade, true",
        "canary_paused-for-driver-upgrade, canary",
        "paused-for-mig-change_paused-for-driver-upgrade, true",
        "paused-for-gpunode_paused-for-driver-upgrade, paused-for-gpunode"
    })
    void aLabelGetsWhatItsToolWouldHavePutBack(String paused, String restored) {
        assertThat(new ForeignPause(KEY, paused).restored()).isEqualTo(restored);
    }

    @Test
    void onlyARunningContainerOfThatToolOwnsThePause() {
        var pod = new PodBuilder()
                .withNewStatus()
                .addNewInitContainerStatus()
                .withName("k8s-driver-manager")
                .withNewState()
                .withNewRunning()
                .endRunning()
                .endState()
                .endInitContainerStatus()
                .addNewContainerStatus()
                .withName("nvidia-vgpu-device-manager")
                .withNewState()
                .withNewWaiting()
                .endWaiting()
                .endState()
                .endContainerStatus()
                .endStatus()
                .build();

        assertThat(new ForeignPause(KEY, "x_paused-for-driver-upgrade").ownerRunsIn(pod))
                .isTrue();
        assertThat(new ForeignPause(KEY, "paused-for-vgpu-change").ownerRunsIn(pod))
                .isFalse();
    }
}
