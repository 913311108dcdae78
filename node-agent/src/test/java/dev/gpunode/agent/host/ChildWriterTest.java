package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.core.plan.step.HostWrite;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the real sh, flock and dd on plain files. A FIFO with no reader stands for a write that blocks. */
class ChildWriterTest {
    private static final HostWrite UNBIND = new HostWrite.Unbind(PciAddress.parse("41:00.0"), "slow");

    @TempDir
    Path root;

    private ChildWriter writer() {
        return new ChildWriter(new MountedFiles(root), Clock.systemUTC());
    }

    @Test
    void clearsAnOverrideWithANewline() throws Exception {
        var file = Files.createDirectories(root.resolve("sys/bus/pci/devices/0000:41:00.0"))
                .resolve("driver_override");
        Files.createFile(file);
        var result = writer().start(new HostWrite.SetOverride(PciAddress.parse("41:00.0"), null))
                .get();
        assertThat(result.error()).isNull();
        assertThat(Files.readString(file)).isEqualTo("\n");
        assertThat(root.resolve(ChildWriter.TICKETS)).isEmptyDirectory();
    }

    @Test
    void reportsAFailureWithThePathAsTheHostSeesIt() throws Exception {
        assertThat(writer().start(UNBIND).get().error())
                .contains("/sys/bus/pci/drivers/slow/unbind")
                .doesNotContain(root.toString());
    }

    @Test
    void aSuccessorSeesABlockedWriteAndCannotWritePastIt() throws Exception {
        var fifo = new HostTree(root).fifo("sys/bus/pci/drivers/slow/unbind");
        var blocked = writer().start(UNBIND);
        await().until(() -> ProcessHandle.current()
                .children()
                .anyMatch(child -> child.info().command().orElse("").endsWith("/dd")));

        assertThat(writer().inherited()).map(Writes.InFlight::what).contains("unbind 0000:41:00.0 from slow");
        assertThat(writer().start(UNBIND).get().error()).contains("holds the host lock");

        assertThat(Files.readAllLines(fifo)).containsExactly("0000:41:00.0");
        assertThat(blocked.get().error()).isNull();
        assertThat(writer().inherited()).isEmpty();
    }

    @Test
    void withdrawsTheTicketOfAWriteThatNeverTookTheLock() throws Exception {
        new HostTree(root).file(ChildWriter.TICKETS + "/left.ticket", "bind it");
        assertThat(writer().inherited()).isEmpty();
        assertThat(root.resolve(ChildWriter.TICKETS)).isEmptyDirectory();
    }

    @Test
    void aResetThatFailsLeavesAReceiptWithItsError() throws Exception {
        var error = writer().start(new HostWrite.ResetGpus("j1", "/", List.of(PciAddress.parse("41:00.0"))))
                .get()
                .error();
        assertThat(error).contains("chroot");
        assertThat(ReceiptFile.read(new MountedFiles(root))).contains(new ResetReceipt("j1", error));
    }

    @Test
    void aReceiptTakesTheOutputOfItsProgramAsText() throws Exception {
        var file = new HostTree(root).file(ResetReceipt.PATH, "j0 0").root().resolve(ResetReceipt.PATH);
        var output = "In use by $(another) %s\\n\nclient";
        var child = new ProcessBuilder(
                        "sh",
                        "-c",
                        ReceiptFile.SCRIPT,
                        "test",
                        file.toString(),
                        "j1",
                        "sh",
                        "-c",
                        "printf %s \"$0\"; exit 255",
                        output)
                .start();
        assertThat(child.waitFor()).isEqualTo(255);
        assertThat(file).hasContent(ReceiptFile.text("j1", 255, output));
        assertThat(ReceiptFile.read(new MountedFiles(root)))
                .contains(new ResetReceipt("j1", "In use by $(another) %s\\n client"));
    }

    /** The kernel tier tests the script that nsenter would run. */
    @Test
    void aRootThatHasNoMountNamespaceIsNotRebooted() {
        new HostTree(root).file("proc/1/ns/mnt", "");
        assertThat(writer().reboot().error()).startsWith("nsenter: ");
    }
}
