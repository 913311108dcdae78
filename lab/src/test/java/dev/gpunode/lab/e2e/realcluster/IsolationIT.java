package dev.gpunode.lab.e2e.realcluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** What keeps the privileged agent away from this machine. */
@OnRealCluster
class IsolationIT {
    private static final int CAP_SYS_MODULE = 16;

    @Test
    void theAgentCanNeitherLoadAModuleNorWriteThisMachinesSysfs(HelmRelease release) throws IOException {
        release.base().awaitAgent();
        var agent = Path.of(
                "/proc/" + release.base().processes("AgentCommand").get(0).pid());

        assertThat(Files.readAllLines(agent.resolve("status")))
                .filteredOn(line -> line.matches("Cap(Bnd|Prm|Inh):.*"))
                .hasSize(3)
                .allMatch(line -> (Long.parseLong(line.split("\t", -1)[1], 16) >> CAP_SYS_MODULE & 1) == 0);
        assertThat(Files.readAllLines(agent.resolve("mounts")))
                .filteredOn(mount -> mount.contains(" sysfs "))
                .isNotEmpty()
                .allMatch(mount -> mount.contains(" sysfs ro,"));
        assertThat(release.base().shell().run("ls", "/sys/bus")).isEmpty();
    }

    @Test
    void aNodeShowsTheSimulatedKernelsErrorsAndBootId(HelmRelease release) {
        var node = release.cluster()
                .addNode("errors", Preset.CLEAN.hardware(), Map.of())
                .awaitReady();
        var drivers = "of=" + RealNode.HOST_PATH + "/sys/bus/pci/drivers/";
        var dd = node.shell().setting("LC_ALL", "C").reading("0000:41:00.0").with("dd", "conv=notrunc");

        assertThat(dd.refusal(drivers + "vfio-pci/unbind")).contains("No such device");
        assertThat(dd.refusal(drivers + "absent/bind")).contains("No such file or directory");

        var before = node.object().getStatus().getNodeInfo().getBootID();
        node.reboot();
        HelmRelease.eventually()
                .until(() ->
                        !node.object().getStatus().getNodeInfo().getBootID().equals(before));
        assertThat(node.host().root().resolve("proc/sys/kernel/random/boot_id"))
                .hasContent(node.object().getStatus().getNodeInfo().getBootID());
    }
}
