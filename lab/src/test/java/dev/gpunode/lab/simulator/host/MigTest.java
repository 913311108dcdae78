package dev.gpunode.lab.simulator.host;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

/** MIG and {@code nvidia-smi}, as NVIDIA documents them. */
class MigTest extends HostFixture {
    private static final String MODES = "--query-gpu=mig.mode.current,mig.mode.pending --format=csv,noheader";
    private static final Hardware AMPERE = Preset.MIG.hardware().withModel(CardModel.A100);

    @Test
    void listingsReachStandardOutputAndAreNoWrites() throws Exception {
        boot(Preset.MIG);
        var hang = host.hang(request -> true);
        var off = start("chroot", host.root().toString(), "nvidia-smi", "mig", "-i", GPU, "-lgip");
        assertThat(finish(off)).isEqualTo(new Exit(6, ""));
        assertThat(off.getInputStream()).hasContent("No MIG-enabled devices found.\n");
        assertThat(host.show().writes()).isZero();
        hang.release();

        assertSmiSucceeds("-mig 1", "mig -cgi 9:4 -C");
        var on = start("chroot", host.root().toString(), "nvidia-smi", "mig", "-i", GPU, "-lgi");
        assertThat(finish(on)).isEqualTo(OK);
        assertThat(on.getInputStream()).hasContent("""
                +-------------------------------------------------------+
                | GPU instances:                                        |
                | GPU   Name             Profile  Instance   Placement  |
                |                          ID       ID       Start:Size |
                |=======================================================|
                |   0  MIG 3g.40gb          9        2          4:4     |
                +-------------------------------------------------------+
                """);
        assertThat(smi("mig -lgip").details())
                .contains("|   0  MIG 1g.10gb       19     4/7        9.75       No     14     0     0   |");
        assertThat(smi("mig -lgipp").details())
                .contains("GPU  0 Profile ID  9 Placements: {0,4}:4", "GPU  0 Profile ID  5 Placement : {0}:4");
        assertThat(path("proc/driver/nvidia/capabilities/gpu0/mig/gi2/ci0")).exists();
        assertThat(host.show().writes()).isEqualTo(2);
    }

    @Test
    void anInstanceNeedsAFreeAndAllowedPlace() {
        boot(Preset.MIG);
        assertSmiSucceeds("-mig 1", "mig -cgi 9:0 -C", "mig -cgi 14:4 -C");

        assertThat(smi("mig -cgi 19:3 -C").details()).singleElement().asString().endsWith("Insufficient Resources");
        assertThat(smi("mig -cgi 19:7 -C").details()).singleElement().asString().endsWith("Invalid Argument");
        assertSmiSucceeds("mig -cgi 19:6");
        assertThat(host.show().mig().get(GPU)).containsExactly("2g.20gb", "3g.40gb");
        assertSmiSucceeds("mig -cci -gi 13");
        assertThat(host.show().mig().get(GPU)).containsExactly("1g.10gb", "2g.20gb", "3g.40gb");
    }

    @Test
    void computeInstancesGoBeforeGpuInstancesAndTheModeAndNotWhileInUse() {
        boot(Preset.MIG);
        assertSmiSucceeds("-mig 1", "mig -cgi 0:0 -C");
        var device = host.privileged().allocatables().get(1);
        assertThat(device.resource()).isEqualTo("nvidia.com/mig-7g.80gb");
        int job = host.startProcess(
                HostProcess.inPod("a-b", "python", device.nodes().toArray(String[]::new)));

        assertThat(smi("mig -dci -gi 0").status()).isEqualTo(19);
        host.endProcess(job);
        assertThat(smi("mig -dgi -gi 0").status()).isEqualTo(19);
        assertThat(smi("-mig 0").status()).isEqualTo(19);
        assertSmiSucceeds("mig -dci -gi 0", "mig -dgi -gi 0", "-mig 0");
        assertThat(smi(MODES).details()).containsExactly("Disabled, Disabled");
    }

    @Test
    void hopperForgetsItsModeAtAReboot() {
        boot(Preset.MIG);
        assertSmiSucceeds("-mig 1");
        assertThat(smi(MODES).details()).containsExactly("Enabled, Enabled");
        host.reboot();
        assertThat(smi(MODES).details()).containsExactly("Disabled, Disabled");
    }

    @Test
    void ampereNeedsAResetWithNoClientAndThenKeepsItsMode() {
        boot(AMPERE);
        assertThat(smi("-mig 1").details())
                .endsWith("All done.")
                .first()
                .asString()
                .contains("pending enable state");
        assertThat(smi(MODES).details()).containsExactly("Disabled, Enabled");
        assertThat(smi("-r").status()).isNotZero();
        assertSmiSucceeds("-pm 0");
        assertThat(smi("-r").status()).as("with nvidia_drm").isNotZero();
        host.request(new Request.UnloadModule("nvidia_drm"));
        assertSmiSucceeds("-r", "mig -cgi 19:0 -C");

        host.reboot();
        assertThat(smi(MODES).details()).containsExactly("Enabled, Enabled");
        assertThat(smi("mig -lgi").status()).isEqualTo(6);
    }

    @Test
    void whereNoResetIsSupportedOnlyARebootChangesTheMode() {
        boot(AMPERE.with(Hardware.Trait.NO_GPU_RESET));
        assertSmiSucceeds("-mig 1");
        assertThat(smi("-r").details()).last().asString().endsWith("Not Supported");
        host.reboot();
        assertThat(smi(MODES).details()).containsExactly("Enabled, Enabled");
    }

    @Test
    void ampereBehindAnNvSwitchIsResetOnlyTogetherWithItsPeers() {
        boot(Preset.CLEAN
                .hardware()
                .withModel(CardModel.A100)
                .withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER)
                .withNvSwitch()
                .with(Hardware.Trait.NO_FABRIC_MANAGER));
        assertSmiSucceeds("-mig 1");
        assertThat(smi("-r").status()).isNotZero();

        host.request(new Request.Smi(false, List.of("-r", "-i", GPU + "," + OTHER_GPU)));
        assertThat(smi(MODES).details()).containsExactly("Enabled, Enabled");
    }

    @Test
    void anInstanceWithAllDecodersLeavesRoomOnlyForThoseWithNone() {
        boot(Preset.MIG.hardware().withModel(CardModel.RTX_PRO_6000));
        assertSmiSucceeds("-mig 1", "mig -cgi 65:0 -C", "mig -cgi 67:3 -C");
        assertThat(smi("mig -cgi 14:6 -C").details()).singleElement().asString().endsWith("Insufficient Resources");
    }

    @Test
    void aLyingProgramReportsSuccessAndChangesNothing() {
        boot(Preset.MIG);
        host.setSmiLies(true);
        assertThat(smi("-mig 1").details()).containsExactly("Enabled MIG Mode for GPU 00000000:41:00.0", "All done.");
        assertThat(smi(MODES).details()).containsExactly("Disabled, Disabled");
    }

    @Test
    void otherCardsHaveNoMode() {
        boot(Preset.HOST_DRIVER);
        assertThat(smi(MODES).details()).containsExactly("[N/A], [N/A]");
        assertThat(smi("-mig 1").status()).isEqualTo(3);
    }
}
