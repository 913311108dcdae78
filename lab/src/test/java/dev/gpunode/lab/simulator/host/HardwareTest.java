package dev.gpunode.lab.simulator.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.core.input.BadInputException;
import org.junit.jupiter.api.Test;

class HardwareTest extends HostFixture {
    private static final Hardware CLEAN = Preset.CLEAN.hardware();

    @Test
    void theCleanPresetHasDriverlessGpusAndShowsThemAsNull() throws Exception {
        boot(Preset.named("clean"));

        assertThat(new ObjectMapper().writeValueAsString(host.show()))
                .contains("\"0000:41:00.0\":null,\"0000:41:00.1\":\"snd_hda_intel\"", "\"writes\":0");
        assertThat(list(device(GPU) + "/iommu_group/devices")).containsExactly("0000:40:01.1", GPU, AUDIO);
        assertThat(driverOf(Hardware.DISK)).isEqualTo("nvme");
        assertThat(path(driver("vfio-pci"))).doesNotExist();
    }

    @Test
    void anUnknownPresetOrAddressNamesTheKnownOnes() {
        boot(CLEAN);

        assertThatThrownBy(() -> Preset.named("dirty"))
                .hasMessageEndingWith("clean, host-driver, mdev, vendor-vfio, mig, rdma");
        for (var address : new String[] {"41", Hardware.DISK, "0000:41:00.5"}) {
            assertThatThrownBy(() -> host.detach(address))
                    .isInstanceOf(BadInputException.class)
                    .hasMessageEndingWith(GPU + ", " + OTHER_GPU);
        }
    }

    @Test
    void aStrangerKeepsTheGroupFromBeingOpened() throws Exception {
        boot(CLEAN.withStrangerInGroupOf(GPU));
        moveToVfio(GPU, AUDIO);

        assertThat(driverOf("0000:42:00.0")).isEqualTo("igb");
        assertThatThrownBy(() -> host.startProcess(HostProcess.inPod("vm", "qemu", "/dev/vfio/14")))
                .hasMessageEndingWith("Operation not permitted");
    }

    @Test
    void twoGpusCanShareAGroup() throws Exception {
        boot(CLEAN.withSharedGroup(GPU, OTHER_GPU));

        assertThat(list("sys/kernel/iommu_groups/14/devices")).contains(GPU, OTHER_GPU);
    }

    @Test
    void theConsoleIsOnTheFirmwareFramebufferUntilADriverTakesItsGpu() throws Exception {
        boot(CLEAN.withConsoleOn(GPU));

        assertThat(read(device(GPU) + "/boot_vga")).isEqualTo("1\n");
        assertThat(read(device(OTHER_GPU) + "/boot_vga")).isEqualTo("0\n");
        assertThat(path("sys/class/graphics/fb0/device").toRealPath()).hasFileName("efi-framebuffer.0");
        moveToVfio(GPU);
        assertThat(list("sys/class/graphics")).isEmpty();
    }

    @Test
    void aBoundConsoleKeepsItsDrmModuleLoaded() throws Exception {
        boot(Preset.HOST_DRIVER.hardware().withConsoleOn(GPU));

        assertThat(path("sys/class/graphics/fb0/device").toRealPath()).hasFileName(GPU);
        assertThat(read("sys/class/vtconsole/vtcon1/name")).isEqualTo("(M) frame buffer device\n");
        assertThat(rmmod("nvidia_drm").error()).endsWith("is in use");
        assertThat(write("sys/class/vtconsole/vtcon1/bind", "0")).isEqualTo(OK);
        assertThat(rmmod("nvidia_drm")).isEqualTo(OK);
    }

    @Test
    void aTuringCardsDriversAreNamedUnlikeTheirModules() throws Exception {
        boot(CLEAN.withTuringFunctions(GPU));

        assertThat(driverOf("0000:41:00.2")).isEqualTo("xhci_hcd");
        assertThat(driverOf("0000:41:00.3")).isEqualTo("nvidia-gpu");
        assertThat(path(driver("xhci_hcd") + "/module").toRealPath()).hasFileName("xhci_pci");
        assertThat(path(driver("nvidia-gpu") + "/module").toRealPath()).hasFileName("i2c_nvidia_gpu");
    }

    @Test
    void aVariantDriverIsListedAndTakesItsGpuOnlyByOverride() throws Exception {
        var variant = "nvgrace_gpu_vfio_pci";
        boot(CLEAN.withVariantDriverFor(GPU));

        assertThat(read("lib/modules/" + read("proc/sys/kernel/osrelease").strip() + "/modules.alias"))
                .contains("alias vfio_pci:v000010DEd00002342sv*sd*bc*sc*i* " + variant + "\n");
        assertThat(modprobe(variant)).isEqualTo(OK);
        assertThat(driverOf(GPU)).isEqualTo("none");
        write(device(GPU) + "/driver_override", variant);
        assertThat(write(driver(variant) + "/bind", GPU)).isEqualTo(OK);
        assertThat(path("dev/vfio/14")).exists();
    }

    @Test
    void nouveauGivesEachGpuDrmNodes() throws Exception {
        boot(CLEAN.withGpuDriver(Hardware.GpuDriver.NOUVEAU).withDeviceId(OTHER_GPU, 0x2330));

        assertThat(driverOf(OTHER_GPU)).isEqualTo("nouveau");
        assertThat(list(device(OTHER_GPU) + "/drm")).containsExactly("card1", "renderD129");
        assertThat(read(device(OTHER_GPU) + "/device")).isEqualTo("0x2330\n");
    }

    @Test
    void withNoGpuTheInstalledDriverAndItsDaemonStayDown() {
        boot(Preset.HOST_DRIVER.hardware().withoutGpus());

        assertThat(host.show().drivers()).isEmpty();
        assertThat(host.show().modules()).containsExactly("igb", "nvme");
        assertThat(host.show().services()).isEmpty();
    }

    @Test
    void aProbeFailsUntilItIsCleared() throws Exception {
        boot(CLEAN);
        host.failProbe("vfio-pci", GPU);
        host.reboot();
        modprobe("vfio-pci");
        write(device(GPU) + "/driver_override", "vfio-pci");

        assertThat(write(driver("vfio-pci") + "/bind", GPU).error()).endsWith("Input/output error");
        host.clearProbeFailure("vfio-pci", GPU);
        assertThat(write(driver("vfio-pci") + "/bind", GPU)).isEqualTo(OK);
    }

    @Test
    void aModuleStuckUnloadingNeitherLoadsNorUnloadsUntilAReboot() throws Exception {
        boot(Preset.HOST_DRIVER);
        host.stickUnloading("nvidia_uvm");

        assertThat(read("sys/module/nvidia_uvm/initstate")).isEqualTo("going\n");
        assertThat(rmmod("nvidia_uvm").error()).endsWith("Device or resource busy");
        assertThat(modprobe("nvidia_uvm").error()).endsWith("Device or resource busy");
        host.reboot();
        assertThat(read("sys/module/nvidia_uvm/initstate")).isEqualTo("live\n");
    }

    @Test
    void aGpuThatFellOffTheBusKeepsItsIdsButNotItsConfig() {
        boot(Preset.HOST_DRIVER);
        assertThat(read(device(GPU) + "/config")).startsWith("\u00de\u0010");

        host.dropOffBus(GPU);

        assertThat(read(device(GPU) + "/config")).startsWith("\u00ff\u00ff");
        assertThat(read(device(GPU) + "/vendor")).isEqualTo("0x10de\n");
        assertThat(host.gpuDeviceNodes()).containsExactly("/dev/nvidia1");
    }

    @Test
    void addressesShiftAtTheNextBoot() throws Exception {
        boot(Preset.HOST_DRIVER);
        host.moveCardAtNextBoot(GPU, "0000:43:00.0");
        assertThat(driverOf(GPU)).isEqualTo("nvidia");

        host.reboot();

        assertThat(driverOf(GPU)).isEqualTo("igb");
        assertThat(driverOf("0000:43:00.0")).isEqualTo("nvidia");
        assertThat(path(device(AUDIO))).doesNotExist();
    }

    @Test
    void aDetachedCardStaysOutThroughAReboot() {
        boot(CLEAN);
        host.detach(GPU);
        host.reboot();
        assertThat(host.show().drivers()).containsOnlyKeys(OTHER_GPU, "0000:81:00.1");

        host.attach(GPU);
        assertThat(host.show().drivers()).containsEntry(AUDIO, "snd_hda_intel");
    }
}
