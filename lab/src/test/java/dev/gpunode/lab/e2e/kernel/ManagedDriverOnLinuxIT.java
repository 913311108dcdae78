package dev.gpunode.lab.e2e.kernel;

import static dev.gpunode.lab.e2e.guest.Card.FIRST;
import static dev.gpunode.lab.e2e.guest.Card.SECOND;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.GONE;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.NVIDIA;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.SOUND;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.UNBOUND;
import static dev.gpunode.lab.e2e.kernel.KernelNode.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.guest.GuestPodScript;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.extension.ExtendWith;

/** A driver container's whole life on a real kernel. Each test begins and ends with the driver running on both GPUs. */
@Tag("kernel")
@ExtendWith(KernelLab.class)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Tag("long")
class ManagedDriverOnLinuxIT {
    private static final Policy CONTAINER = Policy.CONTAINER.withManagedDriver();
    private static final String SWITCH = "nvidia.com/gpu.deploy.driver";
    private static final String ROOT = "/run/nvidia/driver";
    private static final String PID = "/run/nvidia/nvidia-driver.pid";
    private static final List<String> FILES =
            List.of(PID, "/run/nvidia/nvidia-driver.state", "/run/nvidia/validations/.driver-ctr-ready");

    private KernelNode node;
    private GuestKernel kernel;

    @BeforeEach
    void givenARunningDriver(KernelNode given) {
        node = given;
        kernel = node.kernel();
        node.guest().check("[ -d /opt/nvidia ] || remove-host-driver");
        node.machine().imitate("driver", DriverPod::imitate);
        node.apply(CONTAINER);
        awaitRunningDriver();
    }

    @Test
    @Order(1)
    void goesFromContainersToASplitToPassthroughAndBack() {
        var driver = driverPid();
        var workload = kernel.hold("open /dev/nvidia" + kernel.minorOf(FIRST));

        node.apply(CONTAINER.passingThrough(SECOND));

        node.awaitConverged();
        assertThat(kernel.driversOf(FIRST)).containsExactly(NVIDIA, SOUND);
        kernel.assertAVirtualMachineCanOpen(SECOND);
        assertThat(driverPid()).isEqualTo(driver);
        assertThat(kernel.daemons()).hasSize(1);
        kernel.end(workload);

        node.apply(Policy.PASSTHROUGH.withManagedDriver());

        node.awaitConverged();
        kernel.assertVirtualMachinesCanOpenEveryCard();
        assertNoTraceOfTheDriver();

        node.apply(CONTAINER);

        awaitRunningDriver();
        assertThat(driverPid()).isNotEqualTo(driver);
    }

    @Test
    @Order(2)
    void clearsAContainerThatDiedHalfwayWithItsGpuGoneAndLetsTheNextOneStart() {
        var driver = driverPid();
        // An orderly unplug waits for the GPU's users.
        node.guest().check("chroot %s nvidia-smi -i %s -pm 0".formatted(ROOT, FIRST.gpu()));
        node.guest().unplug(FIRST);
        eventually(() -> assertThat(kernel.driversOf(FIRST)).containsExactly(GONE, GONE));
        node.await(Reason.DEVICE_MISSING, FIRST.gpu());
        node.guest().check("touch " + ROOT + "/run/die-halfway");
        // The agent's first step is blocked, so that the leftovers can be seen.
        node.gate().closeBefore("nsenter");

        node.label(SWITCH, "false");

        node.awaitArrival();
        assertThat(kernel.stateOf(driver)).isIn(GONE, "Z");
        assertThat(kernel.mounts()).filteredOn(ROOT::equals).hasSize(2);
        assertThat(kernel.mounts()).contains(ROOT + "/dev/pts", ROOT + "/dev/shm", ROOT + "/sys/fs/cgroup");
        assertThat(kernel.peerGroupsOf(ROOT + "/dev")).isNotEmpty().isEqualTo(kernel.peerGroupsOf("/dev"));
        assertThat(kernel.daemons()).hasSize(1);
        assertThat(kernel.modules()).contains("nvidia", "nvidia_uvm", "nvidia_modeset");
        assertThat(FILES).allMatch(kernel::exists);
        assertThat(kernel.firmwarePath()).isEqualTo(ROOT + "/lib/firmware\n");

        node.gate().open();

        eventually(() -> {
            node.assertReleased();
            assertNoTraceOfTheDriver();
        });
        assertThat(kernel.driversOf(SECOND)).containsExactly(UNBOUND, SOUND);

        node.guest().plug(FIRST);
        node.await(Reason.OPERAND_DISABLED, SWITCH);
        node.label(SWITCH, "true");

        awaitRunningDriver();
        assertThat(driverPid()).isNotEqualTo(driver);
    }

    @Test
    @Order(3)
    void leavesTheDriverRootUnderAWorkloadWhenItsNodeRegistersAgain() {
        var driver = driverPid();
        var pidFile = "/run/lab/trainer.pid";
        // Its mounts follow the host's, so an unmount there would take the driver root from it too.
        var script = "echo $$ >%s; exec unshare --mount --propagation slave gpu-holder open /dev/nvidia%d"
                .formatted(pidFile, kernel.minorOf(FIRST));
        var pod = node.runBarePod("trainer", new GuestPodScript(script, "true"));
        eventually(() -> assertThat(node.guest()
                        .run("ls -l /proc/$(cat %s)/fd".formatted(pidFile))
                        .output())
                .contains("/dev/nvidia"));
        var workload = node.guest().check("cat " + pidFile);
        var calls = node.gate().calls();

        node.machine().registerAgain();

        node.await(Reason.DRAIN_BLOCKED, "default/trainer");
        eventually(() -> assertThat(kernel.stateOf(driver)).isIn(GONE, "Z"));
        KernelNode.throughout(
                () -> assertThat(kernel.exists("/proc/" + workload + "/root" + ROOT + "/usr/bin/gpu-holder"))
                        .isTrue());
        assertThat(kernel.mounts()).containsOnlyOnce(ROOT);
        assertThat(kernel.modules()).contains(NVIDIA);
        assertThat(kernel.firmwarePath()).isEqualTo(ROOT + "/lib/firmware\n");
        assertThat(node.gate().calls()).isEqualTo(calls);

        pod.withGracePeriod(1).delete();
        awaitRunningDriver();
        assertThat(driverPid()).isNotEqualTo(driver);
    }

    private void awaitRunningDriver() {
        node.awaitConverged();
        kernel.assertEveryCardOn(NVIDIA, SOUND);
        assertThat(kernel.mounts()).containsOnlyOnce(ROOT);
        assertThat(kernel.daemons()).hasSize(2);
        // The container wrote it as /lib/firmware/nvidia, and the kernel would look for it here.
        assertThat(node.guest()
                        .check("cat %s/nvidia/installed-by"
                                .formatted(kernel.firmwarePath().strip())))
                .isEqualTo(String.valueOf(driverPid()));
    }

    private void assertNoTraceOfTheDriver() {
        assertThat(kernel.mounts()).isEqualTo(node.mountsAtBoot()).contains("/dev/pts", "/dev/shm", "/sys/fs/cgroup");
        assertThat(kernel.firmwarePath()).isEqualTo(node.firmwarePathAtBoot());
        assertThat(kernel.modules()).noneMatch(module -> module.startsWith(NVIDIA));
        assertThat(kernel.daemons()).isEmpty();
        assertThat(FILES).noneMatch(kernel::exists);
    }

    private int driverPid() {
        return Integer.parseInt(node.guest().check("cat " + PID));
    }
}
