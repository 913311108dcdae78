package dev.gpunode.lab.simulator.host;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** What NVIDIA's vGPU manager adds to the kernel's own rules, which the contract suite has. */
class VgpuTest extends HostFixture {
    private static final String FIRST = device(GPU) + "/virtfn0";
    private static final String SECOND = device(GPU) + "/virtfn1";
    private static final String HEADING = "ID    : vGPU Name\n";

    @Test
    void theCreatableListShrinksToOneSizeAndThenToNothing() throws Exception {
        bootWithFunctions(Preset.VENDOR_VFIO.hardware());
        assertThat(read(SECOND + "/nvidia/creatable_vgpu_types"))
                .isEqualTo(HEADING + "1178  : NVIDIA L40-8Q\n1181  : NVIDIA L40-24Q\n");
        assertThat(path("sys/class/mdev_bus")).isEmptyDirectory();

        assertThat(setType(FIRST, 1181)).isEqualTo(Errno.OK);
        assertThat(read(FIRST + "/nvidia/creatable_vgpu_types")).isEqualTo(HEADING);
        assertThat(read(SECOND + "/nvidia/creatable_vgpu_types")).isEqualTo(HEADING + "1181  : NVIDIA L40-24Q\n");
        assertThat(setType(SECOND, 1178)).isEqualTo(Errno.EINVAL);
        assertThat(setType(SECOND, 1181)).isEqualTo(Errno.OK);
        assertThat(read(device(GPU) + "/virtfn2/nvidia/creatable_vgpu_types")).isEqualTo(HEADING);
        assertThat(host.show().vgpus().get(GPU)).containsExactly("L40-24Q", "L40-24Q");
        assertThat(smi("vgpu -s -v").details()).anyMatch(line -> line.matches(" +vGPU Type ID +: 0x49a"));
    }

    @Test
    void aHeldFunctionKeepsItsTypeAndItsGpuKeepsItsFunctions() throws Exception {
        bootWithFunctions(Preset.VENDOR_VFIO.hardware());
        setType(FIRST, 1178);
        var vgpu = host.privileged().allocatables().get(1);
        assertThat(vgpu.id()).isEqualTo("0000:41:00.4");
        int vm = host.startProcess(HostProcess.inPod("a-b", "qemu", vgpu.nodes().get(0)));

        assertThat(host.request(new Request.SriovManage(false, false, GPU)).status())
                .isOne();
        var removal = startWrite(FIRST + "/nvidia/current_vgpu_type", "0\n");
        await().until(() -> !host.privileged().allocatables().contains(vgpu));
        assertThat(read(FIRST + "/nvidia/current_vgpu_type")).isEqualTo("1178\n");
        host.endProcess(vm);
        assertThat(finish(removal)).isEqualTo(OK);
        assertThat(read(FIRST + "/nvidia/current_vgpu_type")).isEqualTo("0\n");
    }

    @Test
    void sriovManageCanFailAndExitWithZero() throws Exception {
        boot(Preset.MDEV.hardware().withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        host.failSriovManage(1);
        for (var count : List.of("0\n", "8\n")) {
            assertThat(finish(start("chroot", host.root().toString(), "/usr/lib/nvidia/sriov-manage", "-e", GPU)))
                    .isEqualTo(OK);
            assertThat(read(device(GPU) + "/sriov_numvfs")).isEqualTo(count);
        }
        host.reboot();
        assertThat(host.show().virtualFunctions()).containsEntry(GPU, 0);
    }

    @Test
    void aCardWithoutSriovIsItsOwnParent() {
        boot(Preset.CLEAN.hardware().withModel(CardModel.T4).withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        assertThat(path(device(GPU) + "/sriov_numvfs")).doesNotExist();
        assertThat(create(device(GPU), 232)).isEqualTo(Errno.OK);
        assertThat(create(device(GPU), 227)).isEqualTo(Errno.OK);
        assertThat(create(device(GPU), 233)).isEqualTo(Errno.ENOSPC);
        assertThat(read(device(GPU) + "/mdev_supported_types/nvidia-232/available_instances"))
                .isEqualTo("2\n");
        assertThat(host.show().vgpus().get(GPU)).containsExactly("T4-4A", "T4-4Q");
    }

    @Test
    void aMigBackedVgpuTakesOneInstanceOfItsProfile() {
        bootInMigMode(CardModel.H100);
        assertThat(create(FIRST, 1133)).isEqualTo(Errno.ENOSPC);
        assertSmiSucceeds("mig -cgi 9:0");

        assertThat(create(FIRST, 1140)).as("time-sliced").isEqualTo(Errno.ENOSPC);
        assertThat(create(FIRST, 1133)).isEqualTo(Errno.OK);
        assertThat(create(SECOND, 1133)).isEqualTo(Errno.ENOSPC);
        assertThat(smi("mig -dgi -gi 1").status()).isEqualTo(19);
    }

    @Test
    void vgpusOfOneSizeShareAnInstanceOfTheProfileThatTheCardNames() {
        bootInMigMode(CardModel.RTX_PRO_6000);
        assertSmiSucceeds("mig -cgi 14:0");
        assertThat(create(FIRST, 0x616)).as("without graphics").isEqualTo(Errno.ENOSPC);
        assertSmiSucceeds("mig -cgi 47:3");

        assertThat(create(FIRST, 0x616)).isEqualTo(Errno.OK);
        assertThat(create(SECOND, 0x619)).as("another size").isEqualTo(Errno.ENOSPC);
        assertThat(create(SECOND, 0x616)).isEqualTo(Errno.OK);
        assertThat(create(device(GPU) + "/virtfn2", 0x616)).isEqualTo(Errno.ENOSPC);
    }

    @Test
    void theMigModeDoesNotChangeWhileVirtualFunctionsAreOn() {
        bootInMigMode(CardModel.H100);
        assertThat(smi("-mig 0").details()).singleElement().asString().endsWith("In use by another client");

        host.request(new Request.SriovManage(false, false, GPU));
        assertSmiSucceeds("-mig 0");
    }

    @Test
    void sriovManageForAllGpusTakesOneFromVfio() throws Exception {
        boot(Preset.MDEV.hardware().withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        moveToVfio(OTHER_GPU);

        host.request(new Request.SriovManage(false, true, "ALL"));
        assertThat(driverOf(OTHER_GPU)).isEqualTo("none");
        assertThat(host.show().virtualFunctions()).containsEntry(OTHER_GPU, 8);
    }

    private void bootInMigMode(CardModel model) {
        boot(Preset.CLEAN.hardware().withModel(model).withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        assertSmiSucceeds("-mig 1");
        host.request(new Request.SriovManage(false, true, GPU));
    }

    private void bootWithFunctions(Hardware hardware) {
        boot(hardware.withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        host.request(new Request.SriovManage(false, true, GPU));
    }

    private Errno setType(String function, int id) {
        return host.request(new Request.Write(function + "/nvidia/current_vgpu_type", id + "\n"))
                .errno();
    }

    private Errno create(String parent, int id) {
        var file = parent + "/mdev_supported_types/nvidia-" + id + "/create";
        return host.request(new Request.Write(file, UUID.randomUUID() + "\n")).errno();
    }
}
