package dev.gpunode.lab.e2e.kernel;

import static dev.gpunode.lab.e2e.guest.Card.FIRST;
import static dev.gpunode.lab.e2e.guest.Card.SECOND;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.GONE;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.NVIDIA;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.PERSISTENCED;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.SOUND;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.UNBOUND;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.VFIO;
import static dev.gpunode.lab.e2e.kernel.KernelNode.eventually;
import static dev.gpunode.lab.e2e.kernel.KernelNode.throughout;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;
import static org.junit.jupiter.api.parallel.ExecutionMode.SAME_THREAD;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.lab.e2e.guest.GuestPodScript;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.History;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.parallel.Execution;

/**
 * The image's agent on a real kernel, driven by the real operator. Each test sets up its own start, but the first needs a host
 * as it booted; the order of the others only saves transitions. They run one at a time, beside the tier's other classes.
 */
@Tag("kernel")
@Execution(CONCURRENT)
@ExtendWith(KernelLab.class)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class AgentOnLinuxIT {
    @Test
    @Execution(SAME_THREAD)
    @Order(1)
    void bindsWholeCardsSoThatAVirtualMachineCanOpenThem(KernelNode node) {
        var kernel = node.kernel();
        node.machine().awaitAgent();
        eventually(() -> assertThat(node.report()).isNotNull());
        assertThat(node.report().gpus())
                .extracting(gpu -> gpu.address() + " " + gpu.deviceId())
                .containsExactly(FIRST.gpu() + " 10de:1eb1", SECOND.gpu() + " 10de:1eb1");
        assertThat(node.gate().calls()).isEmpty();
        kernel.assertEveryCardOn(UNBOUND, SOUND);

        node.apply(Policy.PASSTHROUGH);

        node.awaitConverged();
        kernel.assertVirtualMachinesCanOpenEveryCard();
        assertThat(node.report().gpus()).extracting(GpuInfo::driver).containsExactly(VFIO, VFIO);
    }

    @Test
    @Execution(SAME_THREAD)
    @Order(2)
    @Tag("long")
    void waitsForAVirtualMachineThatHoldsAGpuByDescriptorOrByMappingAlone(KernelNode node) {
        var kernel = node.kernel();
        node.givenPassthrough();
        node.guest().check("install-host-driver");
        var calls = node.gate().calls();
        var byDescriptor = kernel.hold("vfio " + FIRST.gpu());
        var byMapping = kernel.hold("vfio " + SECOND.gpu() + " --mapped");

        node.apply(Policy.CONTAINER);

        node.await(Reason.DEVICE_IN_USE, FIRST.gpu(), holder(byDescriptor.pid()), holder(byMapping.pid()));
        kernel.end(byDescriptor);
        node.assertRefuses(calls, Reason.DEVICE_IN_USE, heldOnlyBy(node, SECOND.gpu(), byMapping.pid()));
        kernel.assertEveryCardOn(VFIO, VFIO);

        kernel.end(byMapping);
        node.awaitConverged();
        kernel.assertEveryCardOn(NVIDIA, SOUND);
    }

    @Test
    @Execution(SAME_THREAD)
    @Order(3)
    @Tag("long")
    void refusesAHostDriverUntilToldToTakeOverAndLaterGivesItBack(KernelNode node, Lab lab) {
        var kernel = node.kernel();
        node.givenHostDriver();
        var calls = node.gate().calls();
        // It holds a GPU, so the takeover cannot continue unless the pause stops it.
        var script = "[ -e /dev/nvidia0 ] || exec sleep 999999; exec gpu-holder open /dev/nvidia0";
        node.machine().imitate("dcgm", pod -> new GuestPodScript(script, "true"));
        var operand = lab.client().resource("""
                apiVersion: apps/v1
                kind: DaemonSet
                metadata: {name: dcgm-%1$s, namespace: default}
                spec:
                  selector: {matchLabels: {dcgm: %1$s}}
                  template:
                    metadata: {labels: {dcgm: %1$s}}
                    spec:
                      nodeSelector: {kubernetes.io/hostname: %1$s, %2$s: "true"}
                      containers: [{name: dcgm, image: dcgm}]
                """.formatted(node.name(), KernelNode.DCGM));
        var pods = lab.client().pods().inNamespace("default").withLabel("dcgm", node.name());
        operand.create();
        eventually(
                () -> assertThat(node.guest().run("pidof gpu-holder").status()).isZero());

        node.apply(Policy.PASSTHROUGH);
        node.assertRefuses(calls, Reason.HOST_DRIVER_PRESENT, FIRST.gpu(), SECOND.gpu(), "hostDriver: TakeOver");
        kernel.assertEveryCardOn(NVIDIA, SOUND);
        assertThat(kernel.openedBy(PERSISTENCED)).contains("/dev/nvidia0", "/dev/nvidia1");

        node.apply(Policy.TAKE_OVER);
        node.awaitConverged();
        kernel.assertVirtualMachinesCanOpenEveryCard();
        assertThat(kernel.openedBy(PERSISTENCED)).isEmpty();
        eventually(() -> assertThat(pods.list().getItems()).singleElement().matches(Readiness::isPodReady));
        operand.delete();
        eventually(() -> assertThat(pods.list().getItems()).isEmpty());

        node.apply(Policy.CONTAINER);
        node.awaitConverged();
        kernel.assertEveryCardOn(NVIDIA, SOUND);
        assertThat(kernel.openedBy(PERSISTENCED)).contains("/dev/nvidia0", "/dev/nvidia1");
        assertThat(List.of(FIRST.gpu(), FIRST.audio(), SECOND.gpu(), SECOND.audio()))
                .allSatisfy(address -> assertThat(kernel.overrideOf(address)).isEqualTo("(null)"));
    }

    @Test
    @Execution(SAME_THREAD)
    @Order(4)
    @Tag("long")
    void waitsForAProcessThatHoldsTheDriverUnderAnyName(KernelNode node) {
        var kernel = node.kernel();
        node.givenHostDriver();
        var calls = node.gate().calls();
        node.guest().check("rm -f /tmp/alias; mknod /tmp/alias c 195 " + kernel.minorOf(SECOND));
        var byDescriptor = kernel.hold("open /dev/nvidia" + kernel.minorOf(FIRST));
        var byMapping = kernel.hold("open /dev/nvidia" + kernel.minorOf(FIRST) + " --mapped");
        var byAliasMapping = kernel.hold("open /tmp/alias --mapped");
        var byAlias = kernel.hold("open /tmp/alias");

        node.apply(Policy.TAKE_OVER);

        node.await(
                Reason.DEVICE_IN_USE,
                holder(byDescriptor.pid()),
                holder(byMapping.pid()),
                holder(byAliasMapping.pid()));
        List.of(byDescriptor, byMapping, byAliasMapping).forEach(kernel::end);
        node.assertRefuses(calls, Reason.DEVICE_IN_USE, heldOnlyBy(node, SECOND.gpu(), byAlias.pid()));
        kernel.assertEveryCardOn(NVIDIA, SOUND);

        kernel.end(byAlias);
        node.awaitConverged();
        kernel.assertEveryCardOn(VFIO, VFIO);
    }

    @Test
    @Execution(SAME_THREAD)
    @Order(5)
    void bindsACardAgainAfterItIsUnpluggedAndPluggedBackIn(KernelNode node) {
        var kernel = node.kernel();
        node.givenPassthrough();
        var calls = node.gate().calls();

        node.guest().unplug(FIRST);

        eventually(() -> assertThat(kernel.driversOf(FIRST)).containsExactly(GONE, GONE));
        node.await(Reason.DEVICE_MISSING, FIRST.gpu());
        eventually(node::assertReleased);
        assertThat(kernel.driversOf(SECOND)).containsExactly(VFIO, VFIO);

        // The kernel has forgotten the overrides, and gives the card to the host's drivers.
        node.guest().plug(FIRST);

        node.awaitConverged();
        kernel.assertVirtualMachinesCanOpenEveryCard();
        var all = node.gate().calls();
        assertThat(all.subList(calls.size(), all.size())).isNotEmpty().noneMatch(call -> call.contains("0000:02:"));
    }

    @Test
    @Execution(SAME_THREAD)
    @Order(6)
    @Tag("long")
    void anUnbindThatBlocksOutlivesItsAgentAndKeepsTheNextOneFromWriting(KernelNode node) {
        var kernel = node.kernel();
        node.givenPassthrough();
        node.guest().check("install-host-driver");
        var agent = node.machine().awaitAgent();
        var agentCgroup = kernel.cgroupOf(agent.pid());
        var versions = new History<GpuNode>();
        try (var watch = node.gpuNode().watch(versions)) {
            // A virtual machine starts just after the agent has looked for holders.
            node.gate().closeBefore("vfio-pci/unbind", FIRST.gpu());
            node.apply(Policy.CONTAINER.withTransitionTimeout("45s"));
            int writer = node.awaitArrival();
            var machine = kernel.hold("vfio " + FIRST.gpu());
            node.gate().open();
            eventually(() -> assertThat(kernel.stackOf(writer)).contains("vfio_unregister_group_dev"));
            var journal = node.assertPaused();
            var calls = node.gate().calls();
            throughout(() -> {
                boolean complained = versions.all().stream().anyMatch(AgentOnLinuxIT::needsReboot);
                // The guest's clock may be two seconds ahead.
                if (Instant.now().plusSeconds(2).isBefore(journal.progress().deadline())) {
                    assertThat(complained)
                            .as("RebootRequired before the deadline")
                            .isFalse();
                }
            });

            kernel.end(agent);

            assertThat(kernel.stateOf(agent.pid())).isEqualTo(GONE);
            assertThat(agentCgroup).startsWith("/kubepods.slice/");
            assertThat(kernel.cgroupOf(writer)).isEqualTo("/");
            node.guest().check("kill -KILL " + writer);
            eventually(() -> assertThat(kernel.stateOf(writer)).isEqualTo("D"));
            assertThat(kernel.isHostLocked()).isTrue();
            // Only the successor can have seen this.
            node.guest().check("echo %s >/sys/bus/pci/drivers/vfio-pci/unbind".formatted(SECOND.gpu()));

            // The runtime starts no successor before the cgroup is empty and removed.
            assertThat(node.machine().awaitAgent().pid()).isNotEqualTo(agent.pid());
            eventually(() ->
                    assertThat(node.report().gpus()).extracting(GpuInfo::driver).containsExactly(null, null));
            node.await(Reason.REBOOT_REQUIRED, "unbind " + FIRST.gpu() + " from vfio-pci");
            assertThat(Instant.now().plusSeconds(2)).isAfter(journal.progress().deadline());
            throughout(() -> assertThat(node.assertPaused()).isEqualTo(journal));
            assertThat(node.gate().calls()).isEqualTo(calls);
            assertThat(kernel.isHostLocked()).isTrue();

            kernel.end(machine);

            node.awaitConverged();
            node.assertSucceeded(journal);
            kernel.assertEveryCardOn(NVIDIA, SOUND);
            assertThat(kernel.stateOf(writer)).isEqualTo(GONE);
            assertThat(kernel.isHostLocked()).isFalse();
        }
    }

    @Test
    @Execution(SAME_THREAD)
    @Order(7)
    @Tag("long")
    void theNextAgentFinishesAMoveThatWasKilledBetweenUnbindAndBind(KernelNode node) {
        var kernel = node.kernel();
        node.givenHostDriver();
        var agent = node.machine().awaitAgent();
        node.gate().closeBefore("vfio-pci/bind", FIRST.gpu());
        node.apply(Policy.TAKE_OVER);
        int writer = node.awaitArrival();

        // Stopped first, and its child killed too, so that neither makes the bind.
        node.guest().check("kill -STOP %d; kill -KILL %d".formatted(agent.pid(), writer));
        assertThat(kernel.driversOf(FIRST)).containsExactly(UNBOUND, SOUND);
        var journal = node.assertPaused();
        kernel.end(agent);

        node.awaitConverged();
        node.assertSucceeded(journal);
        kernel.assertVirtualMachinesCanOpenEveryCard();
        assertThat(kernel.openedBy(PERSISTENCED)).isEmpty();
    }

    /** This runs last, because the third card stays plugged in. */
    @Test
    @Execution(SAME_THREAD)
    @Order(8)
    @Tag("long")
    void makesMediatedDevicesOnVirtualFunctionsAndNeverRemovesAHeldOne(KernelNode node) {
        var kernel = node.kernel();
        var gpu = "0000:03:00.0";
        node.givenPassthrough();
        node.apply(Policy.TAKE_OVER.withVgpus(gpu, "L40-8Q", 2));
        node.await(Reason.NO_GPU_MATCHED, gpu);
        // Stopped, so that it does not find the card before the card has its driver.
        int agent = node.machine().awaitAgent().pid();
        node.guest().check("kill -STOP %1$d; sriov-card in; install-vgpu-manager; kill -CONT %1$d".formatted(agent));

        node.awaitConverged();
        assertThat(node.guest().check("cat /sys/bus/pci/devices/" + gpu + "/sriov_numvfs"))
                .isEqualTo("4");
        assertThat(kernel.mediatedDevices().values()).containsExactly("NVIDIA L40-8Q", "NVIDIA L40-8Q");

        var held = kernel.mediatedDevices().lastKey();
        var machine = kernel.hold("vfio " + held);
        node.apply(Policy.TAKE_OVER.withVgpus(gpu, "L40-8Q", 1));
        node.awaitConverged();
        assertThat(kernel.mediatedDevices()).containsOnlyKeys(held);

        var calls = node.gate().calls();
        node.apply(Policy.TAKE_OVER.withVgpus(gpu, "L40-24Q", 1));
        node.await(Reason.DEVICE_IN_USE, holder(machine.pid()));
        assertThat(node.gate().calls()).isEqualTo(calls);

        kernel.end(machine);
        node.awaitConverged();
        assertThat(kernel.mediatedDevices().values()).containsExactly("NVIDIA L40-24Q");
        kernel.assertEveryCardOn(VFIO, VFIO);
    }

    private static String holder(int pid) {
        return "process " + pid + " (gpu-holder)";
    }

    private static String heldOnlyBy(KernelNode node, String gpu, int pid) {
        return "On node %s, %s is held open or mapped by %s.".formatted(node.name(), gpu, holder(pid));
    }

    private static boolean needsReboot(GpuNode gpuNode) {
        return gpuNode.getStatus().report().blockers().stream()
                .anyMatch(blocker -> blocker.reason() == Reason.REBOOT_REQUIRED);
    }
}
