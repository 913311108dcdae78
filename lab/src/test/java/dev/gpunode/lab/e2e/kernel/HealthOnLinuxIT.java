package dev.gpunode.lab.e2e.kernel;

import static dev.gpunode.lab.e2e.guest.Card.FIRST;
import static dev.gpunode.lab.e2e.guest.Card.SECOND;
import static dev.gpunode.lab.e2e.kernel.KernelNode.eventually;
import static dev.gpunode.lab.e2e.kernel.KernelNode.throughout;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;
import static org.junit.jupiter.api.parallel.ExecutionMode.SAME_THREAD;

import dev.gpunode.agent.host.HostCommand;
import dev.gpunode.agent.host.MountedFiles;
import dev.gpunode.api.node.Fault;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.lab.e2e.guest.Card;
import dev.gpunode.lab.e2e.guest.Guest;
import dev.gpunode.lab.e2e.guest.GuestOptions;
import dev.gpunode.lab.e2e.guest.Guests;
import dev.gpunode.lab.e2e.local.Lab;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;

/** The image's agent reads a real kernel log, and reboots a real kernel. */
@Tag("kernel")
@Execution(CONCURRENT)
@ExtendWith(KernelLab.class)
class HealthOnLinuxIT {
    private static final String HOST =
            "mkdir -p /run/systemd/system; install-host-driver; modprobe -a nvidia nvidia_uvm";
    private static final String BOOT_ID = "cat /proc/sys/kernel/random/boot_id";

    @Test
    @Execution(SAME_THREAD)
    @Tag("long")
    void resetsAndRebootsOnceForXidsThatTheKernelHasLogged(Lab lab, @TempDir Path disk) {
        var options = GuestOptions.standard().withWritableShare(disk, "/" + AgentCheckpoint.DIRECTORY);
        // This Xid is older than gpunode's first look at the host, so the agent finds it only in the replayed log.
        var firstBoot = "[ -e /%s ] || %s".formatted(AgentCheckpoint.PATH, xid(SECOND, 48, 1));
        try (var node = new KernelNode(lab, options, HOST + "; " + firstBoot)) {
            node.apply(Policy.CONTAINER.withRepairsAndReboots());
            node.awaitConverged();
            assertThat(node.report().health().notices()).extracting(Fault::name).contains("Xid 48");
            var firstId = node.guest().check(BOOT_ID);

            // While the agent is stopped, the kernel overwrites records that it has not read.
            int agent = node.machine().awaitAgent().pid();
            node.guest().check("kill -STOP %1$d; %2$s; kill -CONT %1$d".formatted(agent, xid(SECOND, 13, 2500)));
            node.guest().check("echo '<3>NVRM: Xid (PCI:0000:02:00): 79, GPU has fallen off the bus.' >/dev/kmsg");
            node.guest().check(xid(FIRST, 62, 1));

            var reset = "RESET [" + FIRST.gpu() + "] SUCCEEDED";
            eventually(() -> assertThat(repairs(node)).containsExactly(reset));
            assertThat(node.gate().calls())
                    .filteredOn(call -> call.contains(" -r "))
                    .containsExactly("chroot /host nvidia-smi -r -i " + FIRST.gpu());
            assertThat(node.guest().check("cat /" + ResetReceipt.PATH))
                    .startsWith(node.report().health().repairs().get(0).id() + " 0");
            assertThat(node.report().health().skippedRecords()).isPositive();
            assertThat(node.guest().check(BOOT_ID)).isEqualTo(firstId);

            node.guest().check(xid(FIRST, 79, 1));

            eventually(() -> assertThat(repairs(node))
                    .containsExactly(reset, "REBOOT_TO_REPAIR [" + FIRST.gpu() + "] SUCCEEDED"));
            node.awaitConverged();
            assertThat(node.report().bootId())
                    .isEqualTo(node.guest().check(BOOT_ID))
                    .isNotEqualTo(firstId);
            throughout(() -> {
                assertThat(node.machine().boots()).isEqualTo(2);
                assertThat(node.gate().calls()).noneMatch(call -> call.contains("gpunode-reboot"));
                assertThat(node.report().health().faults()).isEmpty();
            });
        }
    }

    @Test
    @Execution(SAME_THREAD)
    void signalsOnlyTheInitOfItsOwnHostAndOnlyIfThatHandlesTheSignal() {
        try (var guest = Guests.boot("reboot-request", GuestOptions.standard())) {
            guest.check("mkdir -p /run/systemd/system");
            assertRefused(guest, request("/tmp"), "is not the root of process 1");
            assertRefused(guest, "unshare --pid --fork " + request("/"), "needs hostPID");
            guest.check("rmdir /run/systemd/system");
            assertRefused(guest, request("/"), "does not handle Ctrl-Alt-Del");

            guest.check("echo 0 >/proc/sys/kernel/ctrl-alt-del");
            guest.start(request("/"));

            eventually(() -> assertThat(guest.hasRebooted()).isTrue());
        }
    }

    private static void assertRefused(Guest guest, String command, String cause) {
        var result = guest.run(command);
        assertThat(result.status()).as(result.output()).isEqualTo(1);
        assertThat(result.output()).contains(cause);
    }

    /** The agent's script, as its BusyBox runs it in the mount namespace of the host. */
    private static String request(String root) {
        var words = HostCommand.reboot(new MountedFiles(Path.of("/host"))).arguments();
        return "busybox sh -c " + Guest.quote(words.get(words.indexOf("-c") + 1)) + " reboot " + root;
    }

    private static String xid(Card card, int xid, int count) {
        return "echo %s %d %d >/sys/module/nvidia/parameters/xid"
                .formatted(card.gpu().replace(".0", ""), xid, count);
    }

    private static List<String> repairs(KernelNode node) {
        return node.report().health().repairs().stream()
                .map(it -> it.purpose().name() + " " + it.devices() + " " + it.state())
                .toList();
    }
}
