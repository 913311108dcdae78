package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.Source;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

/** Plans from the files that a driver container leaves on a host. */
class DeadContainerFilesTest extends SoftwareFixture {
    private static final String FIRMWARE = "sys/module/firmware_class/parameters/path";

    private List<Step> hostSteps() {
        return ((Plan.Change) plan(MANAGED))
                .transition().steps().stream().filter(Step::isOnHost).toList();
    }

    private void loadDriverWithPidFile(String command) {
        host.device(GPU, "10de:2330", "030200", "nvidia", 14)
                .file("sys/module/nvidia/refcnt", "1")
                .file("sys/module/nvidia/holders/acme_capture", "")
                .file("sys/module/acme_capture/refcnt", "0")
                .file("run/nvidia/nvidia-driver.pid", "77")
                .file("proc/77/comm", command)
                .file("proc/77/stat", "77 (" + command + ") S" + " 0".repeat(30));
    }

    @Test
    void everyTraceIsFoundIfThePidNowBelongsToAnotherProgram() {
        loadDriverWithPidFile("sshd");
        host.process(80, "nvidia-persiste", "/")
                .link("proc/80/fd/3", "/dev/nvidia0")
                .file(FIRMWARE, "/run/nvidia/driver/lib/firmware")
                .file("proc/1/mountinfo", "40 30 0:50 / /run/nvidia/driver rw shared:9 - overlay overlay rw");
        assertThat(hostSteps())
                .map(Step::describe)
                .containsExactly(
                        "StopDaemon nvidia-persiste",
                        "UnloadModule acme_capture",
                        "UnloadModule nvidia",
                        "Unmount /run/nvidia/driver",
                        "RemoveFile /run/nvidia/nvidia-driver.pid",
                        "ClearFirmwarePath /run/nvidia/driver/lib/firmware",
                        "OpenDriverGate /run/nvidia/driver/lib/firmware/.gpunode-gate");
    }

    @Test
    void aLiveDriverOfAnotherOperatorIsFoundByItsPidFile() {
        loadDriverWithPidFile("nvidia-driver");
        assertThat(stack(MANAGED).driver()).isEqualTo(Source.EXTERNAL);
        assertThat(hostSteps()).isEmpty();
    }

    @Test
    void eachLayerBecomesASlaveBeforeItIsUnmountedAndNoNeighbourIsTouched() {
        var lower =
                "40 30 0:50 / /run/nvidia/driver rw shared:9 - overlay overlay rw\n41 30 0:7 / /run/nvidia/driver-other rw - tmpfs tmpfs rw";
        var upper =
                "\n20 40 0:51 / /run/nvidia/driver rw - overlay overlay rw\n21 20 0:5 / /run/nvidia/driver/dev rw %s - devtmpfs udev rw";
        Function<String, String> next = mounts -> {
            host.file("proc/1/mountinfo", mounts);
            var write = (HostWrite.ChangeMount) ((Step.Direct) hostSteps().get(0)).write();
            return write.command().get(1) + " " + write.mount().id();
        };
        assertThat(next.apply(lower + upper.formatted("shared:2"))).isEqualTo("--make-rslave 20");
        assertThat(next.apply(lower + upper.formatted("master:2"))).isEqualTo("-l 20");
        assertThat(next.apply(lower)).isEqualTo("--make-rslave 40");
    }

    @Test
    void anotherFirmwarePathIsLeftAlone() {
        host.file(FIRMWARE, "/opt/firmware");
        assertThat(hostSteps()).map(Step::action).doesNotContain("ClearFirmwarePath");
    }
}
