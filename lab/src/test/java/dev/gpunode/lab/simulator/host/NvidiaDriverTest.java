package dev.gpunode.lab.simulator.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What NVIDIA's own driver and daemon do, which no stand-in module on a real kernel could confirm. */
class NvidiaDriverTest extends HostFixture {
    private static final String LOCK = "proc/driver/nvidia/gpus/" + GPU + "/unbindLock";
    private static final String DAEMON = "nvidia-persistenced.service";

    @BeforeEach
    void bootWithTheDriver() {
        boot(Preset.HOST_DRIVER);
    }

    @Test
    void theDaemonHoldsEveryGpuFromBoot() throws Exception {
        assertThat(host.show().services()).containsExactly(DAEMON);
        assertThat(host.show().driverVersion()).isEqualTo("580.82.07");
        assertThat(host.gpuDeviceNodes()).containsExactly("/dev/nvidia0", "/dev/nvidia1");
        assertThat(read("proc/1000/cgroup")).isEqualTo("0::/system.slice/" + DAEMON + "\n");
        assertThat(read("proc/1000/comm")).isEqualTo("nvidia-persiste\n");
        assertThat(Files.readSymbolicLink(path("proc/1000/fd/5"))).hasToString("/dev/nvidia1");
        assertThat(read("proc/driver/nvidia/gpus/" + OTHER_GPU + "/information"))
                .contains("Device Minor: \t 1\n");
    }

    @Test
    void anUnbindWaitsForTheDaemonAndForNvidiaDrm() throws Exception {
        var unbind = startWrite(driver("nvidia") + "/unbind", GPU);
        await().until(() -> driverOf(GPU).equals("none"));

        assertThat(systemctl("stop", "nvidia-persistenced")).isEqualTo(OK);
        assertThat(path("dev/nvidia0")).exists();
        assertThat(unbind.isAlive()).isTrue();

        assertThat(rmmod("nvidia_drm")).isEqualTo(OK);
        assertThat(finish(unbind)).isEqualTo(OK);
        assertThat(path("dev/nvidia0")).doesNotExist();
    }

    @Test
    void theUnbindLockIsGrantedOnlyOnAnIdleGpuAndThenKeepsOthersOut() throws Exception {
        rmmod("nvidia_drm");
        assertThat(write(LOCK, "1\n")).isEqualTo(OK);
        assertThat(read(LOCK)).isEqualTo("0\n");

        systemctl("stop", DAEMON);
        write(LOCK, "1\n");
        assertThat(read(LOCK)).isEqualTo("1\n");
        assertThatThrownBy(() -> host.startProcess(HostProcess.inPod("a-b", "python", "/dev/nvidia0")))
                .hasMessage("Cannot open /dev/nvidia0: No such device");

        write(LOCK, "0\n");
        assertThat(read(LOCK)).isEqualTo("0\n");
    }

    @Test
    void neitherDaemonNorModuleStartsWithoutAGpu() throws Exception {
        systemctl("stop", DAEMON);
        rmmod("nvidia_drm");
        moveToVfio(GPU, OTHER_GPU);
        assertThat(systemctl("start", DAEMON).error()).startsWith("Job for " + DAEMON + " failed");

        rmmod("nvidia_modeset");
        rmmod("nvidia_uvm");
        assertThat(rmmod("nvidia")).isEqualTo(OK);
        assertThat(modprobe("nvidia"))
                .isEqualTo(new Exit(1, "modprobe: ERROR: could not insert 'nvidia': No such device"));

        write(device(GPU) + "/driver_override", "\n");
        write(driver("vfio-pci") + "/unbind", GPU);
        assertThat(modprobe("nvidia")).isEqualTo(OK);
        assertThat(systemctl("start", DAEMON)).isEqualTo(OK);
        assertThat(host.gpuDeviceNodes()).containsExactly("/dev/nvidia0", "/dev/vfio/28");
    }

    @Test
    void aStartedServiceCanBeStoppedAndStartedAndAnUnknownOneCannot() throws Exception {
        int pid = host.startProcess(HostProcess.service("nvidia-dcgm", "nv-hostengine", "/dev/nvidia0"));

        assertThat(systemctl("stop", "nvidia-dcgm.service")).isEqualTo(OK);
        assertThat(path("proc/" + pid)).doesNotExist();
        assertThat(systemctl("start", "nvidia-dcgm")).isEqualTo(OK);
        assertThat(host.show().services()).containsExactly("nvidia-dcgm.service", DAEMON);
        assertThat(systemctl("stop", "nvsm"))
                .isEqualTo(new Exit(5, "Failed to stop nvsm.service: Unit nvsm.service not loaded."));
    }

    @Test
    void aRebootForgetsEverythingButVarLib() throws Exception {
        var before = host.show();
        var bootId = read("proc/sys/kernel/random/boot_id");
        Files.createDirectories(path("run/gpunode/tickets"));
        Files.createDirectories(path("var/lib/gpunode"));
        systemctl("stop", DAEMON);
        rmmod("nvidia_drm");
        moveToVfio(GPU, AUDIO);
        int vm = host.startProcess(HostProcess.inPod("a-b", "qemu", "/dev/vfio/14"));
        assertThat(read("proc/" + vm + "/cgroup")).contains("-poda_b.slice/");

        host.reboot();

        assertThat(host.show())
                .usingRecursiveComparison()
                .ignoringFields("writes", "bootId")
                .isEqualTo(before);
        assertThat(read(device(GPU) + "/driver_override")).isEqualTo("(null)\n");
        assertThat(read("proc/sys/kernel/random/boot_id")).isNotEqualTo(bootId);
        assertThat(path("proc/" + vm)).doesNotExist();
        assertThat(path("run")).isEmptyDirectory();
        assertThat(path("var/lib/gpunode")).exists();
    }
}
