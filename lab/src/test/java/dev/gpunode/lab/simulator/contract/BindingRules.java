package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.NONE;
import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.device;
import static dev.gpunode.lab.simulator.contract.Host.driver;
import static dev.gpunode.lab.simulator.contract.Host.rooted;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

interface BindingRules extends Rules {
    @Test
    default void anOverrideIsClearedByANewlineOrANulButNotByAnEmptyInput() {
        var host = host();
        assertThat(host.overrideOf(host.gpu)).isEqualTo(UNSET);
        for (var clearing : new String[] {"\n", "\0"}) {
            assertThat(host.override(host.gpu, "vfio-pci\n")).isEqualTo(OK);
            assertThat(host.override(host.gpu, "")).isEqualTo(OK);
            assertThat(host.overrideOf(host.gpu)).isEqualTo("vfio-pci\n");

            assertThat(host.override(host.gpu, clearing)).isEqualTo(OK);
            assertThat(host.overrideOf(host.gpu)).isEqualTo(UNSET);
        }
    }

    @Test
    default void aLiteralNullOverrideReadsAsUnsetButKeepsEveryDriverAway() {
        var host = host();
        host.free(host.gpu);
        host.override(host.gpu, "(null)");

        assertThat(host.overrideOf(host.gpu)).isEqualTo(UNSET);
        assertThat(host.bind("nvidia", host.gpu)).isEqualTo(ENODEV);
    }

    @Test
    default void anOverrideMovesNothingAndOutlivesAnUnbind() {
        var host = host();
        host.modprobe("vfio-pci");
        host.override(host.gpu, "vfio-pci");
        assertThat(host.probe(host.gpu)).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo("nvidia");

        assertThat(host.unbind("nvidia", host.gpu + "\n")).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo(NONE);
        assertThat(host.overrideOf(host.gpu)).isEqualTo("vfio-pci\n");

        assertThat(host.probe(host.gpu)).isEqualTo(OK);
        host.override(host.gpu, "\n");
        assertThat(host.driverOf(host.gpu)).isEqualTo("vfio-pci");
    }

    @Test
    default void aBoundDeviceIsBusyOnlyToADriverThatMatches() {
        var host = host();
        host.modprobe("vfio-pci");
        assertThat(host.bind("nvidia", host.gpu)).isEqualTo(EBUSY);
        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(ENODEV);

        host.override(host.gpu, "vfio-pci");
        assertThat(host.bind("nvidia", host.gpu)).isEqualTo(ENODEV);
        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(EBUSY);

        host.free(host.gpu);
        assertThat(host.bind("nvidia", host.gpu)).isEqualTo(ENODEV);
    }

    @Test
    default void vfioPciTakesADeviceOnlyUnderAnOverrideSpeltWithAHyphen() {
        var host = host();
        host.modprobe("vfio-pci");
        host.free(host.gpu);
        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(ENODEV);

        host.override(host.gpu, "vfio_pci");
        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(ENODEV);

        host.override(host.gpu, "vfio-pci");
        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(OK);
        assertThat(host.link(driver("vfio-pci") + "/" + host.gpu)).isEqualTo(host.gpu);
        assertThat(host.list(device(host.gpu) + "/vfio-dev")).containsExactly("vfio0");
        assertThat(host.exists(host.groupNode(host.gpu))).isTrue();
    }

    @Test
    default void onlyADevicesOwnDriverUnbindsIt() {
        var host = host();
        assertThat(host.unbind("snd_hda_intel", host.gpu)).isEqualTo(ENODEV);
        host.free(host.gpu);

        assertThat(host.unbind("nvidia", host.gpu)).isEqualTo(ENODEV);
        assertThat(host.write(device(host.gpu) + "/driver/unbind", host.gpu)).isEqualTo(ENOENT_ON_OPEN);
    }

    @Test
    default void anUnknownShortOrPaddedAddressNamesNoDevice() {
        var host = host();
        for (var address : new String[] {"0000:77:00.0", host.gpu.substring(5), host.gpu + " "}) {
            assertThat(host.bind("nvidia", address)).isEqualTo(ENODEV);
            assertThat(host.unbind("nvidia", address)).isEqualTo(ENODEV);
            assertThat(host.probe(address)).isEqualTo(ENODEV);
        }
    }

    @Test
    default void vfioPciIsNotLoadedOnDemandButTakesWaitingDevicesWhenItIs() {
        var host = host();
        host.override(host.gpu, "vfio-pci");
        host.free(host.gpu);

        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(ENOENT_ON_OPEN);
        assertThat(host.probe(host.gpu)).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo(NONE);

        assertThat(host.modprobe("vfio-pci")).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo("vfio-pci");
    }

    @Test
    default void aFailedProbeIsReportedByBindAndHiddenByDriversProbe() {
        var host = host();
        host.free(host.gpu);
        host.failNvidiaProbe(host.gpu);

        assertThat(host.bind("nvidia", host.gpu)).isEqualTo("error writing: Input/output error");
        assertThat(host.probe(host.gpu)).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo(NONE);
    }

    @Test
    default void aNewIdTakesEveryFreeDeviceWithThatId() {
        var host = host();
        host.modprobe("vfio-pci");
        host.free(host.gpu);

        assertThat(host.write(driver("vfio-pci") + "/new_id", "10de 1eb1")).isEqualTo(OK);
        assertThat(host.write(driver("vfio-pci") + "/new_id", "10de 1eb1")).isEqualTo("error writing: File exists");
        assertThat(host.write(driver("vfio-pci") + "/remove_id", "10de 1eb1")).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo("vfio-pci");
        assertThat(host.driverOf(host.otherGpu)).isEqualTo("nvidia");
    }

    @Test
    default void aMissingOrReadOnlyAttributeCannotBeOpenedForWriting() {
        var host = host();
        assertThat(host.write(device(host.gpu) + "/missing", "1")).isEqualTo("failed to open: Permission denied");
        assertThat(host.write(device(host.gpu) + "/vendor", "1")).isEqualTo("failed to open: Permission denied");
        assertThat(host.write("proc/driver/nvidia/missing", "1")).isEqualTo(ENOENT_ON_OPEN);
    }

    @Test
    default void aCardShowsItsIdsItsGroupAndItsSoundCard() {
        var host = host();
        var gpu = device(host.otherGpu);
        var audio = device(host.otherAudio);

        assertThat(host.output("cd %s; cat vendor device class boot_vga enable".formatted(rooted(gpu))))
                .isEqualTo("0x10de\n0x1eb1\n0x030000\n0\n1\n");
        assertThat(host.read(audio + "/modalias")).matches("pci:v000010DEd000010F8sv\\w{8}sd\\w{8}bc04sc03i00\n");
        assertThat(host.output("od -An -tx1 -N4 " + rooted(gpu + "/config"))).isEqualTo(" de 10 b1 1e\n");
        assertThat(host.list(gpu + "/iommu_group/devices"))
                .contains(host.otherGpu, host.otherAudio)
                .doesNotContain(host.gpu);
        assertThat(host.link(audio + "/driver/module")).isEqualTo("snd_hda_intel");
        assertThat(host.output("cd %s; ls -d sound/card*/controlC*".formatted(rooted(audio))))
                .matches("sound/card(\\d)/controlC\\1\n");
    }
}
