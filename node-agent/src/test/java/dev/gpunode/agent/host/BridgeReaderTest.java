package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

class BridgeReaderTest {
    private static final PciAddress MARKED = PciAddress.parse("05:00.0");
    private static final PciAddress SIBLING = PciAddress.parse("05:00.1");
    private static final PciAddress NIC = PciAddress.parse("06:00.0");
    private static final byte[] MARK =
            "\u0082\u00ff\0\n\u0090VA\13SMDL=SW_MNG\u00c3".getBytes(StandardCharsets.ISO_8859_1);

    @TempDir
    Path root;

    private final AtomicLong now = new AtomicLong();

    private Path vpd(PciAddress address) throws IOException {
        return Files.createDirectories(root.resolve("sys/bus/pci/devices/" + address))
                .resolve("vpd");
    }

    private BridgeReader reader(Duration patience) {
        return new BridgeReader(new MountedFiles(root), patience, now::get);
    }

    @Test
    void findsEveryFunctionOfTheBridgeAndReadsEachOnlyOnce() throws IOException {
        Files.write(vpd(MARKED), MARK);
        Files.createDirectory(vpd(SIBLING));
        Files.write(vpd(NIC), new byte[] {-126, 0, 0, 120});
        var reader = reader(Duration.ofSeconds(30));
        var expected = new BridgeReader.Found(List.of(MARKED, SIBLING), List.of());
        assertThat(reader.among(List.of(MARKED, SIBLING, NIC))).isEqualTo(expected);

        Files.delete(vpd(MARKED));
        assertThat(reader.among(List.of(MARKED, SIBLING, NIC))).isEqualTo(expected);
    }

    @Test
    void anErrorIsNotAnAnswerAndIsTriedAgainLater() throws IOException {
        Files.createDirectory(vpd(MARKED));
        var reader = reader(Duration.ofSeconds(30));
        assertThat(reader.among(List.of(MARKED, NIC)).unread()).containsExactly(MARKED);

        Files.delete(vpd(MARKED));
        Files.write(vpd(MARKED), MARK);
        assertThat(reader.among(List.of(MARKED)).unread()).containsExactly(MARKED);
        now.addAndGet(BridgeReader.RETRY_AFTER.toNanos());
        assertThat(reader.among(List.of(MARKED)).bridges()).containsExactly(MARKED);
    }

    @Test
    @Timeout(60)
    void aReadThatHangsDoesNotStopTheAgentAndCountsOnceItEnds() throws Exception {
        new HostTree(root).fifo("sys/bus/pci/devices/" + MARKED + "/vpd");
        var reader = reader(Duration.ofMillis(50));
        assertThat(reader.among(List.of(MARKED)).unread()).containsExactly(MARKED);

        Files.write(vpd(MARKED), MARK);
        while (!reader.among(List.of(MARKED)).unread().isEmpty()) {
            Thread.sleep(10);
        }
        assertThat(reader.among(List.of(MARKED)).bridges()).containsExactly(MARKED);
    }
}
