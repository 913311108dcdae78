package dev.gpunode.lab.e2e.release;

import static dev.gpunode.lab.e2e.tools.Tools.SOURCE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The arm64 image's own programs under QEMU, in its own root. That root has no sysfs, and of the machine's devices only two. */
@Tag("arm64")
class Arm64IT {
    private static final String GPU = "0000:41:00.0";
    private static final String ENTER = """
            root=$1
            mount -t proc proc "$root/proc"
            mount -t tmpfs dev "$root/dev"
            for device in null urandom; do
                touch "$root/dev/$device"
                mount --bind "/dev/$device" "$root/dev/$device"
            done
            mount --bind -o ro "$2" "$root/tmp"
            shift 2
            exec env -i PATH=/usr/sbin:/usr/bin GPUNODE_JAVA_OPTS=-Xshare:on chroot "$root" "$@"
            """;

    @TempDir
    Path dir;

    @Test
    void theAgentPlansForAGraceHopperHostAsItDoesOnThisMachine() throws IOException {
        try (var host = SimulatedHost.start(dir, Preset.CLEAN.hardware().withVariantDriverFor(GPU), Duration.ZERO)) {
            var policy = Files.copy(
                    SOURCE.resolve("examples/passthrough.yaml"), host.root().resolve("policy.yaml"));
            var expected = Command.of(SOURCE.resolve("target/dist/bin/gpunode-agent"))
                    .run("check", "--host-root", host.root(), "--policy", policy, "-o", "json");

            assertThat(inImage(host.root())
                            .run(
                                    "gpunode-agent",
                                    "check",
                                    "--host-root=/tmp",
                                    "--policy=/tmp/policy.yaml",
                                    "-o",
                                    "json"))
                    .contains(GPU, "nvgrace_gpu_vfio_pci")
                    .isEqualTo(expected);
        }
    }

    @Test
    void theOperatorAndEachToolStart() {
        assertThat(inImage(dir).run("sh", "-ec", """
                busybox uname -m
                for tool in nsenter flock setsid rm dd chroot modprobe rmmod; do $tool --version >/dev/null; done
                gpunode-operator --version
                """))
                .startsWith("aarch64")
                .endsWith(Command.of(SOURCE.resolve("scripts/version.sh")).run());
    }

    /** The given directory is at /tmp. */
    private static Command inImage(Path shared) {
        return Command.of(SOURCE.resolve("lab/emulate.sh"), "unshare", "--pid", "--net", "--fork", "--kill-child")
                .with("sh", "-ec", ENTER, "enter", SOURCE.resolve("target/arm64/image/rootfs"), shared);
    }
}
