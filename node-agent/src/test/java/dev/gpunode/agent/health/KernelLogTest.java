package dev.gpunode.agent.health;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.gpunode.agent.host.HostTree;
import dev.gpunode.agent.host.MountedFiles;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A FIFO stands for the device, because it also blocks its reader when it is empty. */
class KernelLogTest {
    @TempDir
    Path root;

    private static String xid(int sequence, int xid) {
        return "4," + sequence + ",1,-;NVRM: Xid (PCI:0000:41:00): " + xid + ", a\n";
    }

    private static List<String> codes(KernelLog log) throws InterruptedException {
        return log.read().logged().stream()
                .map(it -> it.finding().key().code() + "@" + it.number())
                .toList();
    }

    private RandomAccessFile fifo() throws Exception {
        return new RandomAccessFile(new HostTree(root).fifo("fifo").toFile(), "rw");
    }

    @Test
    void theFirstReadingHasTheWholeReplayHoweverSlowlyItArrives() throws Exception {
        try (var fifo = fifo()) {
            fifo.writeBytes(
                    IntStream.range(0, 1000).mapToObj(i -> xid(i, 13)).collect(Collectors.joining()) + xid(1000, 79));
            var log = new KernelLogDevice(() -> new FileInputStream(
                    root.resolve("fifo").toFile()) {
                @Override
                public int read(byte[] buffer) throws IOException {
                    await().pollDelay(Duration.ofMillis(50)).pollInSameThread().until(() -> true);
                    return super.read(buffer);
                }
            });
            log.watch(() -> {});

            assertThat(codes(log)).containsExactly("13@999", "79@1000");
        }
    }

    @Test
    void aFloodWakesTheAgentAFewTimesASecondAndAgainAfterItsLastRecord() throws Exception {
        try (var fifo = fifo()) {
            var log = new KernelLogDevice(root.resolve("fifo"));
            var wakes = new AtomicInteger();
            log.watch(wakes::incrementAndGet);
            assertThat(codes(log)).isEmpty();

            long start = System.nanoTime();
            for (int i = 0; i < 100; i++) {
                fifo.writeBytes(IntStream.range(i * 1000, (i + 1) * 1000)
                        .mapToObj(n -> xid(n, 62))
                        .collect(Collectors.joining()));
            }
            await().untilAsserted(() -> assertThat(codes(log)).containsExactly("62@99999"));
            int before = wakes.get();
            assertThat(before)
                    .isBetween(
                            1,
                            1
                                    + (int) (Duration.ofNanos(System.nanoTime() - start)
                                                    .toMillis()
                                            / 250));

            fifo.writeBytes(xid(100_000, 79));
            await().until(() -> wakes.get() > before);
        }
    }

    @Test
    void continuesAfterRecordsWereOverwrittenAndReportsAnErrorThatStays() throws Exception {
        var reads = new AtomicInteger();
        var log = new KernelLogDevice(() -> new InputStream() {
            @Override
            public int read() {
                throw new UnsupportedOperationException("the device takes only reads of a whole record");
            }

            @Override
            public int read(byte[] buffer) throws IOException {
                int count = reads.incrementAndGet();
                if (count != 1 && count != 3) {
                    throw new IOException(count == 2 ? "Broken pipe" : "Invalid argument");
                }
                var record = xid(count, 61 + count).getBytes(StandardCharsets.US_ASCII);
                System.arraycopy(record, 0, buffer, 0, record.length);
                return record.length;
            }
        });
        log.watch(() -> {});

        assertThat(codes(log)).containsExactly("62@1", "64@3");
        assertThat(log.read().skipped()).isEqualTo(1);
        assertThat(log.read().problem()).contains("/dev/kmsg", "Invalid argument", "privileged");
    }

    @Test
    void followsARegularFileAcrossPartialLinesAndReboots() throws Exception {
        var file = Files.createDirectory(root.resolve("dev")).resolve("kmsg");
        var log = KernelLog.on(new MountedFiles(root));
        assertThat(log.read().problem()).contains("/dev/kmsg");

        Files.writeString(
                file, "x".repeat(20_000) + "\n" + xid(7, 62) + xid(8, 79).substring(0, 20));
        assertThat(codes(log)).containsExactly("62@7");
        assertThat(log.read().problem()).isNull();
        assertThat(log.read().skipped()).isEqualTo(1);

        Files.writeString(file, xid(8, 79).substring(20), StandardOpenOption.APPEND);
        assertThat(codes(log)).containsExactly("62@7", "79@8");

        var wakes = new AtomicInteger();
        Files.writeString(file, xid(1, 48));
        log.watch(wakes::incrementAndGet);
        await().until(() -> wakes.get() > 0);
        assertThat(codes(log)).containsExactly("48@1");
    }

    @Test
    void aLogInMemoryIsParsedOnce() throws Exception {
        var text = new AtomicReference<>("damaged\n" + xid(1, 62));
        var log = KernelLog.of(text::get);
        assertThat(codes(log)).containsExactly("62@1");
        text.set(text.get() + xid(2, 79));
        assertThat(codes(log)).containsExactly("62@1", "79@2");
        assertThat(log.read().skipped()).isEqualTo(1);
    }
}
