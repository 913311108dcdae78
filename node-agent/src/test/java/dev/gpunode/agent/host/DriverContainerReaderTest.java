package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.DriverContainer.Running;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** GPU Operator's vGPU manager, which writes no pid file. */
class DriverContainerReaderTest {
    private static final String POD = "/kubepods/pod11111111-2222-3333-4444-555555555555/c";

    @TempDir
    Path root;

    private HostTree tree;
    private HostReader reader;

    @BeforeEach
    void aMountedDriverRoot() {
        tree = new HostTree(root)
                .file("proc/1/mountinfo", "90 25 0:50 / /run/nvidia/driver rw shared:9 - overlay overlay rw");
        reader = new HostReader(new MountedFiles(root));
    }

    private Running running() {
        return reader.read(HostPaths.DEFAULTS).container().running();
    }

    @ParameterizedTest
    @ValueSource(strings = {"nvidia-driver", "ocp_dtk_entrypo"})
    void livesAsLongAsItsMainProcess(String command) {
        tree.process(70, command, POD).process(71, "nvidia-vgpu-mgr", POD);
        assertThat(running()).isEqualTo(Running.FOREIGN);

        tree.file("proc/70/stat", "70 (" + command + ") Z 1 0");
        assertThat(running()).isEqualTo(Running.NO);
    }

    @Test
    void isSeenWhileItStillBuildsItsDriver() {
        tree.file("proc/1/mountinfo", "")
                .file("run/nvidia/driver/lib/firmware/x", "")
                .process(70, "nvidia-driver", POD);
        assertThat(running()).isEqualTo(Running.FOREIGN);
    }

    @Test
    void isNotConfusedWithAProcessOfOurOwnContainer() {
        tree.process(70, "nvidia-driver", POD)
                .file("proc/70/mountinfo", "95 90 8:1 /var/lib/gpunode /var/lib/gpunode ro - ext4 /dev/sda1 rw");
        assertThat(running()).isEqualTo(Running.NO);
    }
}
