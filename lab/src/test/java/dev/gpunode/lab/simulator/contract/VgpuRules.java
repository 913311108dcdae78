package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.NONE;
import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.device;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.contract.Host.Grip;
import java.util.Locale;
import org.junit.jupiter.api.Test;

/** SR-IOV and mediated devices. */
interface VgpuRules extends Rules {
    String CARD = "0000:03:00.0";
    String COUNT = device(CARD) + "/sriov_numvfs";
    String MDEVS = "sys/bus/mdev/devices/";
    String SMALL = "/mdev_supported_types/nvidia-1178";
    String LARGE = "/mdev_supported_types/nvidia-1181";
    String UUID_A = "0000000a-0000-4000-8000-00000000000a";
    String UUID_B = "0000000b-0000-4000-8000-00000000000b";
    String ENOENT = "error writing: No such file or directory";

    /** As {@link #host}, with a vGPU manager installed and an L40 on {@code nvidia} at {@link #CARD}. */
    Host hostWithVgpuCard();

    @Test
    default void virtualFunctionsNeedADriverThatCanEnableThemAndOutliveIt() {
        var host = hostWithVgpuCard();
        assertThat(host.write(COUNT, "2")).isEqualTo(ENOENT);
        host.move("pci-pf-stub", CARD);
        assertThat(host.write(COUNT, "99")).isEqualTo("error writing: Numerical result out of range");
        assertThat(host.write(COUNT, "some")).isEqualTo(EINVAL);
        assertThat(host.write(COUNT, "2\n")).isEqualTo(OK);
        assertThat(host.write(COUNT, "3")).isEqualTo(EBUSY);

        var function = device(host.link(function(1)));
        assertThat(host.link(function(2))).isEqualTo(NONE);
        assertThat(host.link(function + "/physfn")).isEqualTo(CARD);
        assertThat(host.link(function + "/driver")).isEqualTo("nvidia");
        assertThat(host.read(function + "/vendor") + host.read(function + "/device") + host.read(function + "/class"))
                .isEqualTo("0x10de\n0x26b5\n0x030200\n");
        assertThat(host.list(function + "/iommu_group/devices")).hasSize(1);

        host.free(CARD);
        assertThat(host.read(COUNT)).isEqualTo("2\n");
        assertThat(host.write(COUNT, "2")).isEqualTo(OK);
        assertThat(host.write(COUNT, "0")).isEqualTo(ENOENT);
        host.modprobe("vfio-pci");
        host.override(CARD, "vfio-pci");
        assertThat(host.bind("vfio-pci", CARD)).isEqualTo(EBUSY);

        host.override(CARD, "pci-pf-stub");
        assertThat(host.bind("pci-pf-stub", CARD)).isEqualTo(OK);
        assertThat(host.write(COUNT, "0")).isEqualTo(OK);
        assertThat(host.exists(function)).isFalse();
    }

    @Test
    default void disablingAHeldFunctionBlocksAndSoDoesReadingTheCount() {
        var host = hostWithVgpuCard();
        host.move("pci-pf-stub", CARD);
        host.write(COUNT, "1");
        var function = host.link(function(0));
        host.move("vfio-pci", function);
        var machine = host.holdAsVirtualMachine(function, Grip.DESCRIPTOR);

        var disabling = host.startWrite(COUNT, "0");
        Host.await().until(() -> host.driverOf(function).equals(NONE));
        var reading = host.startRead(COUNT);
        host.assertBlocked(reading);
        assertThat(disabling.isAlive()).isTrue();

        machine.release().run();
        assertThat(Host.result(disabling)).isEqualTo(OK);
        assertThat(reading.exit().output()).isEqualTo("0\n");
    }

    @Test
    default void aMediatedDeviceNeedsANewUuidAndRoomAndGoesWithItsParentsDriver() {
        var host = hostWithVgpuCard();
        assertThat(host.sriovManage("-e", CARD).status()).isZero();
        var parent = host.link(function(0));
        assertThat(host.list("sys/class/mdev_bus")).contains(parent).doesNotContain(CARD);
        assertThat(host.read(function(0) + SMALL + "/name")).isEqualTo("NVIDIA L40-8Q\n");

        assertThat(host.write(function(0) + SMALL + "/create", "junk")).isEqualTo(EINVAL);
        assertThat(host.write(function(0) + SMALL + "/create", UUID_A.toUpperCase(Locale.ROOT) + "\n"))
                .isEqualTo(OK);
        assertThat(host.write(function(1) + SMALL + "/create", UUID_A)).isEqualTo("error writing: File exists");
        assertThat(host.write(function(1) + LARGE + "/create", UUID_B))
                .isEqualTo("error writing: No space left on device");
        assertThat(host.read(function(0) + SMALL + "/available_instances")).isEqualTo("0\n");
        assertThat(host.list(MDEVS)).containsExactly(UUID_A);
        assertThat(host.link(MDEVS + UUID_A + "/mdev_type")).isEqualTo("nvidia-1178");
        assertThat(host.list(device(parent) + "/" + UUID_A + "/iommu_group/devices"))
                .containsExactly(UUID_A);

        assertThat(host.write(MDEVS + UUID_A + "/remove", "0")).isEqualTo(OK);
        assertThat(host.list(MDEVS)).containsExactly(UUID_A);
        host.free(parent);
        assertThat(host.bind("nvidia", parent)).isEqualTo(OK);
        assertThat(host.list(MDEVS)).isEmpty();
    }

    @Test
    default void removingAHeldMediatedDeviceBlocksAfterItHasLeftTheBus() {
        var host = hostWithVgpuCard();
        host.sriovManage("-e", CARD);
        host.write(function(0) + SMALL + "/create", UUID_A);
        var node = host.groupNode(UUID_A);
        var machine = host.holdAsVirtualMachine(UUID_A, Grip.DESCRIPTOR);
        assertThat(host.sriovManage("-d", CARD).output()).endsWith("Cannot obtain unbindLock for " + CARD + "\n");
        assertThat(host.rmmod("nvidia_vgpu_vfio")).contains("is in use");

        var removal = host.startWrite(MDEVS + UUID_A + "/remove", "1");
        Host.await().until(() -> host.list(MDEVS).isEmpty());
        host.assertBlocked(removal);
        assertThat(host.exists(function(0) + "/" + UUID_A)).isTrue();
        assertThat(host.exists(function(0) + "/" + UUID_A + "/mdev_type")).isFalse();
        assertThat(host.read(function(0) + SMALL + "/available_instances")).isEqualTo("0\n");

        machine.release().run();
        assertThat(Host.result(removal)).isEqualTo(OK);
        assertThat(host.exists(node)).isFalse();
        assertThat(host.read(function(0) + SMALL + "/available_instances")).isEqualTo("1\n");
    }

    private static String function(int index) {
        return device(CARD) + "/virtfn" + index;
    }
}
