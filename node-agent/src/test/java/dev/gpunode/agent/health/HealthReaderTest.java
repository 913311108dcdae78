package dev.gpunode.agent.health;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.HostTree;
import dev.gpunode.agent.host.MountedFiles;
import dev.gpunode.agent.host.ReceiptFile;
import dev.gpunode.agent.host.Smi;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.health.Finding;
import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.HostProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HealthReaderTest {
    private static final String FIRST = "0000:41:00.0";
    private static final String SECOND = "0000:81:00.0";

    @TempDir
    Path root;

    private final List<String> calls = new CopyOnWriteArrayList<>();
    private final Map<String, String> actions = new HashMap<>(Map.of(FIRST, "None", SECOND, "None"));
    private final StringBuilder log = new StringBuilder();
    private HostTree tree;
    private HostFiles files;
    private HealthReader reader;
    private Instant now = Instant.parse("2026-12-01T10:00:00Z");

    @BeforeEach
    void twoGpusOnAHostDriver() {
        tree = new HostTree(root).file("usr/bin/nvidia-smi", "x");
        install("10de:2330");
        files = new MountedFiles(root);
        reader = new HealthReader(
                files, KernelLog.of(log::toString), new PcieReader(files)::read, this::smi, Runnable::run);
    }

    private void install(String model) {
        tree.device(FIRST, model, "030200", "nvidia", 1).device(SECOND, model, "030200", "nvidia", 2);
    }

    private String smi(String driverRoot, List<String> arguments) throws IOException {
        calls.add(String.join(" ", arguments).replaceAll(" --query.*", ""));
        if (arguments.size() == 1) {
            return "\"gpu_recovery_action\"\n";
        }
        if (arguments.contains("nvlink")) {
            return arguments.contains(FIRST) ? "\t Link 0: 25.781 GB/s\n" : "";
        }
        var rows = new StringBuilder();
        for (var gpu : arguments.get(1).split(",", -1)) {
            switch (actions.get(gpu)) {
                case "hang" -> throw new Smi.Timeout();
                case "no program" -> throw new IOException("Cannot run program");
                default -> rows.append("0000" + gpu + ", " + actions.get(gpu) + "\n");
            }
        }
        return rows.toString();
    }

    private HealthReading read(boolean writing, boolean changing) throws InterruptedException {
        return reader.read(new HostReader(files).read(HostPaths.DEFAULTS), writing, changing, now);
    }

    /** One idle pass of the agent after this time, and the reading of the next. */
    private HealthReading after(Duration time) throws InterruptedException {
        now = now.plus(time);
        calls.clear();
        read(false, false);
        reader.ask(now);
        return read(false, false);
    }

    private static List<String> present(HealthReading reading) {
        return reading.present().stream()
                .map(it -> it.key().device() + " " + it.key().code())
                .toList();
    }

    private void logXid(int xid) {
        log.append("4," + log.length() + ",1,-;NVRM: Xid (PCI:0000:41:00): " + xid + ", a\n");
    }

    @Test
    void aHealthyHostIsAskedOnceInAnIntervalAndAFaultyOneMoreOften() throws Exception {
        assertThat(read(false, false).awaitsSmi()).isTrue();
        assertThat(after(Duration.ZERO).awaitsSmi()).isFalse();
        assertThat(calls).containsExactly("--help-query-gpu", "-i " + FIRST + "," + SECOND);

        actions.put(SECOND, "Reset");
        assertThat(present(after(SmiPoller.INTERVAL.minusSeconds(1)))).isEmpty();
        assertThat(present(after(Duration.ofSeconds(1)))).containsExactly(SECOND + " ResetRequired");
        assertThat(calls).hasSize(1);

        actions.put(SECOND, "None");
        assertThat(after(SmiPoller.INTERVAL_IN_TROUBLE).absent())
                .contains(new Finding.Key(PciAddress.parse(SECOND), Fault.Origin.NVIDIA_SMI, "ResetRequired"));
    }

    @Test
    void aFaultInTheLogIsFollowedByAQueryAtOnceButAFloodOfThemIsNot() throws Exception {
        after(Duration.ZERO);
        logXid(13);
        after(Duration.ZERO);
        assertThat(calls).isEmpty();

        logXid(62);
        after(Duration.ZERO);
        assertThat(calls).hasSize(1);

        logXid(62);
        after(SmiPoller.INTERVAL_OF_ALARMS.minusSeconds(1));
        assertThat(calls).isEmpty();
        after(Duration.ofSeconds(1));
        assertThat(calls).hasSize(1);
    }

    @Test
    void noAnswerOutlivesAWriteAndNoQueryRunsDuringOne() throws Exception {
        actions.put(FIRST, "Reset");
        assertThat(present(after(Duration.ZERO))).isNotEmpty();
        calls.clear();

        reader.forgetAnswers();
        var during = read(true, true);
        assertThat(reader.ask(now)).isFalse();
        assertThat(calls).isEmpty();
        assertThat(during.present()).isEmpty();
        assertThat(during.absent()).isEmpty();

        assertThat(read(false, true).awaitsSmi()).isTrue();
        assertThat(reader.ask(now)).isTrue();
        assertThat(present(read(false, true))).isNotEmpty();

        assertThat(read(true, true).present())
                .as("during the write of an earlier agent")
                .isEmpty();
    }

    @Test
    void anotherDriverIsAskedAtOnceAndAGpuOnVfioNever() throws Exception {
        after(Duration.ZERO);
        tree.device(FIRST, "10de:2330", "030200", "vfio-pci", 1);
        after(Duration.ZERO);
        assertThat(calls).containsExactly("--help-query-gpu", "-i " + SECOND);

        tree.device(SECOND, "10de:2330", "030200", "vfio-pci", 2);
        assertThat(after(SmiPoller.INTERVAL)).isEqualTo(HealthReading.NOTHING);
        assertThat(calls).isEmpty();
    }

    @Test
    void aHangThatLastsIsAFindingOfItsGpuAlone() throws Exception {
        actions.putAll(Map.of(FIRST, "hang", SECOND, "Reset"));
        assertThat(present(after(Duration.ZERO))).containsExactly(SECOND + " ResetRequired");
        assertThat(present(after(Duration.ofMinutes(5))))
                .containsExactly(FIRST + " NvidiaSmiHung", SECOND + " ResetRequired");
    }

    @Test
    void aProgramThatCannotStartIsNoHang() throws Exception {
        actions.put(FIRST, "no program");
        after(Duration.ZERO);
        assertThat(after(Duration.ofMinutes(10)).present()).isEmpty();
    }

    @Test
    void asksOnceForTheLinksOfGpusWhoseResetDependsOnThem() throws Exception {
        install("10de:1db1");
        var links = Map.of(PciAddress.parse(FIRST), true, PciAddress.parse(SECOND), false);
        assertThat(after(Duration.ZERO).nvLinks()).isEqualTo(links);
        reader.forgetAnswers();
        assertThat(after(Duration.ZERO).nvLinks()).isEqualTo(links);
        assertThat(calls).hasSize(1);
    }

    @Test
    void aQueryThatHangsDelaysNoReadingIsNoUserOfTheGpuAndEndsBeforeAWrite() throws Exception {
        var holding = new AtomicBoolean();
        reader = HealthReader.on(files, (driverRoot, arguments) -> {
            holding.set(true);
            try {
                new CountDownLatch(1).await();
                return "";
            } finally {
                holding.set(false);
            }
        });
        after(Duration.ZERO);
        await().untilTrue(holding);
        assertThat(after(Duration.ofHours(1)).awaitsSmi()).isTrue();

        var child = new ProcessBuilder("cat").start();
        try {
            var own = new HostProcess((int) child.pid(), "nvidia-smi", null, null, Set.of("/dev/nvidia0"));
            var other = new HostProcess(
                    (int) ProcessHandle.current().pid(), "nvidia-smi", null, null, Set.of("/dev/nvidia0"));
            var usage = new DeviceUsage(List.of(own, other), 0, Map.of(), Map.of(), Map.of());
            assertThat(reader.withoutOwnQuery(() -> usage).processes()).containsExactly(other);

            reader.forgetAnswers();
            assertThat(holding).isFalse();
            assertThat(reader.withoutOwnQuery(() -> usage)).isEqualTo(usage);
        } finally {
            child.destroyForcibly();
        }
    }

    @Test
    void readsThePortsCountersSeldomButOnEveryPassOfATransition() throws Exception {
        var port = "sys/devices/pci0000:40/0000:40:01.1";
        Files.move(
                root.resolve("sys/bus/pci/devices/" + FIRST),
                Files.createDirectories(root.resolve(port)).resolve(FIRST));
        tree.link("sys/bus/pci/devices/" + FIRST, "../../../devices/pci0000:40/0000:40:01.1/" + FIRST)
                .link("sys/bus/pci/devices/0000:40:01.1", "../../../devices/pci0000:40/0000:40:01.1")
                .file(port + "/vendor", "0x1022")
                .file(port + "/aer_dev_fatal", "TOTAL_ERR_FATAL 1")
                .file(port + "/aer_dev_nonfatal/unreadable", "");
        assertThat(read(false, false).counted())
                .extracting(it ->
                        it.finding().key().device() + " " + it.finding().key().code())
                .containsExactly(FIRST + " PortAerFatal");

        tree.file(port + "/aer_dev_fatal", "TOTAL_ERR_FATAL 2");
        assertThat(read(false, false).counted().get(0).number()).isEqualTo(1);
        assertThat(read(false, true).counted().get(0).number()).isEqualTo(2);
        tree.file(port + "/aer_dev_fatal", "TOTAL_ERR_FATAL 3");
        assertThat(after(HealthReader.PCIE_INTERVAL).counted().get(0).number()).isEqualTo(3);
    }

    @Test
    void showsTheReceiptOfTheLastReset() throws Exception {
        tree.file(ResetReceipt.PATH, "");
        assertThat(read(true, true).receipt()).isNull();
        tree.file(ResetReceipt.PATH, ReceiptFile.text("j1", 0, "All done."));
        assertThat(read(false, true).receipt()).isEqualTo(new ResetReceipt("j1", null));
    }
}
