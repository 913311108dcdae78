package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.Fuzz;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class KernelLogParserTest {
    private static final String XID = "NVRM: Xid (PCI:0000:05:00): ";

    private final KernelLogParser parser = new KernelLogParser();
    private long sequence;

    private boolean log(String text) {
        return parser.accept("4," + sequence++ + ",1000,-;" + text);
    }

    private List<String> findings() {
        return parser.findings().logged().stream()
                .map(HealthReading.Numbered::finding)
                .map(it -> it.key().device() + " " + it.key().source() + " "
                        + it.key().code() + " " + it.faultClass())
                .toList();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            NVRM: Xid (0000:03:00): 14, Channel 00000001 | 0000:03:00.0 XID 14 IGNORE
            NVRM: Xid (PCI:0000:05:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus. | 0000:05:00.0 XID 79 REBOOT
            NVRM: Xid (PCI:0000:05:00): 79, GPU has fallen off the bus. | 0000:05:00.0 XID 79 REBOOT
            NVRM: Xid (PCI:0000:01:00 GPU-I:05 GPU-CI:00): 94, pid=7194, name=python, Contained | 0000:01:00.0 XID 94 IGNORE
            NVRM: Xid (PCI:0009:01:00 GPU-I:05): 95, pid=7194, name=python, Uncontained | 0009:01:00.0 XID 95 RESET
            NVRM: Xid (PCI:10000:c1:00): 119, Timeout | 10000:c1:00.0 XID 119 RESET
            NVRM: GPU at PCI:0000:05:00: GPU-1NVRM: Xid (PCI:0000:05:00): 62, halt | 0000:05:00.0 XID 62 RESET
            NVRM: GPU 0000:18:00.0: GPU has fallen off the bus. | 0000:18:00.0 KERNEL_LOG FellOffTheBus REBOOT
            NVRM: GPU at 0000:18:00.0 has fallen off the bus. | 0000:18:00.0 KERNEL_LOG FellOffTheBus REBOOT
            NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x62:0x40:1860) | 0000:18:00.0 KERNEL_LOG RmInitAdapterFailed REBOOT
            NVRM: GPU 0000:18:00.0: rm_init_adapter failed, device minor number 0 | 0000:18:00.0 KERNEL_LOG RmInitAdapterFailed REBOOT
            nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up | 0000:05:00.0 SXID 20034 REBOOT
            nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress error | 0000:05:00.0 SXID 12028 IGNORE
            nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 09001, Data {0x1, 0x0} | 0000:05:00.0 SXID 9001 IGNORE
            """)
    void readsTheFormatsOfEveryDriver(String text, String expected) {
        assertThat(log(text)).isTrue();
        assertThat(findings()).containsExactly(expected);
        assertThat(parser.findings().skipped()).isZero();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            45, pid=1, name=python, Ch 00000008 | IGNORE
            45, pid=1, name=python, Ch 00000008 caused by previous Xid 79 | IGNORE
            63, Row Remapper: New row marked for remapping, reset gpu to activate. | IGNORE
            64, Row Remapper Error | RESET
            54, Auxiliary power is not connected | SERVICE
            999, anything | IGNORE
            149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 08 (0x004505c6 0x00000000) | RESET
            145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 00 (0x00000006 0x00000008) | IGNORE
            145, pid=1, name= Fatal XC0 i0 L, RLW_SRC_TRACK Nonfatal XC0 i0 Link 00 (0x00000006) | IGNORE
            154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required) | RESET
            154, pid=1, name=a, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x2 (Node Reboot Required) | REBOOT
            154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset) | RESET
            154, pid=1, name=to 0x2 (Reboot), GPU recovery action changed from 0x2 (Node Reboot Required) to 0x0 (None) | IGNORE
            154, GPU recovery action changed from 0x0 (None) to 0x5 (Recover IMEX Domain) | IGNORE
            154, GPU recovery action changed from 0x0 (None) to 0x63 (New) | IGNORE
            """)
    void classifiesAnXidByItsNumberAndByWhatTheDriverSays(String text, FaultClass expected) {
        log(XID + text);
        assertThat(findings()).singleElement().asString().endsWith(" " + expected);
    }

    @Test
    void onlyTheXidsThatNvidiaAsksToActOnAreFaults() {
        var faults = new TreeMap<FaultClass, List<Integer>>();
        for (int xid = 0; xid < 200; xid++) {
            var finding = XidCatalog.finding(PciAddress.parse("05:00.0"), xid, "");
            faults.computeIfAbsent(finding.faultClass(), any -> new ArrayList<>())
                    .add(xid);
        }
        assertThat(faults.get(FaultClass.RESET))
                .containsExactly(46, 48, 62, 64, 74, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158);
        assertThat(faults.get(FaultClass.REBOOT)).containsExactly(79, 151);
        assertThat(faults.get(FaultClass.SERVICE)).containsExactly(54, 78, 142, 159);
    }

    @Test
    void readsTheMessageOfThreeLinesAsOneRecordOrAsThree() {
        var middle = "NVRM: (PCI ID: 10de:26b5) installed in this system has";
        var last = "NVRM: fallen off the bus and is not responding to commands.";
        log("NVRM: The NVIDIA GPU 0000:18:00.0\\x0a" + middle + "\\x0a" + last);
        List.of("NVRM: The NVIDIA GPU 0000:19:00.0", middle, last).forEach(this::log);
        List.of(
                        "NVRM: The NVIDIA GPU 0000:1a:00.0",
                        middle,
                        "NVRM: no support in this driver.",
                        "usb 1-1: new device",
                        last)
                .forEach(this::log);

        assertThat(findings())
                .containsExactly(
                        "0000:18:00.0 KERNEL_LOG FellOffTheBus REBOOT", "0000:19:00.0 KERNEL_LOG FellOffTheBus REBOOT");
    }

    @Test
    void onlyTheFacilityOfTheKernelCounts() {
        for (int priority = 0; priority < 2048; priority++) {
            assertThat(new KernelLogParser().accept(priority + ",1,1,c,caller=T1;" + XID + "79, lost"))
                    .isEqualTo(priority < 8);
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "NVRM: Xid (0000[41]: segfault at 0 ip 1 sp 2 error 4",
                "a.out[41]: segfault at 0 ip 1 sp 2 error 4 in NVRM: Xid (PCI:0000:05:00): 79, x[400000+1000]",
                "NVRM: a[41]: segfault at 0 ip 1 sp 2 error 4 in NVRM: Xid (PCI:0000:05:00): 79, x[400000+1000]",
                "NVRM: a[41]: segfault at 0 ip 1 sp 2 error 4 in NVRM: GPU 0000:05:00.0: GPU has fallen off the bus.[400000+1000]",
                "nvidia-nvswitch[41]: segfault at 0 in nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, [400000+1000]",
                "process '/tmp/a\\x0aNVRM: Xid (PCI:0000:05:00): 79, ' started with executable stack"
            })
    void theNameOfAProcessOrAFileRaisesNothing(String text) {
        assertThat(log(text)).isFalse();
        assertThat(findings()).isEmpty();
    }

    @Test
    void noTextAfterTheNumberOfAnXidChangesItsFinding() {
        var pieces = List.of(
                XID + "79, ",
                "NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.",
                "\\x0a",
                ";",
                "4,9,9,-;",
                "Fatal",
                "): 48,",
                "[");
        var random = new Random(1);
        log(XID + "13, pid=1, name=python, Graphics Exception");
        var expected = parser.findings().logged().get(0).finding();
        for (int round = 0; round < 1000; round++) {
            var name = random.ints(4, 0, pieces.size()).mapToObj(pieces::get).collect(Collectors.joining());
            assertThat(log(XID + "13, pid=1, name=" + name + ", Graphics Exception"))
                    .as(name)
                    .isFalse();
        }
        assertThat(parser.findings().logged()).containsExactly(new HealthReading.Numbered(expected, 1000));
    }

    @Test
    void skipsAndCountsDamagedRecordsButNotMetadata() {
        List.of("", " SUBSYSTEM=pci", "6,1,1,-;usb 1-1: new device").forEach(parser::accept);
        assertThat(parser.findings()).isEqualTo(KernelFindings.NONE);

        List.of(
                        XID + "79, no header",
                        "4,x,1,-;" + XID + "79, a",
                        "4,2,1,-;" + XID + "7",
                        "4,3,1,-;NVRM: Xid (PCI:0000:05:ff): 79, a",
                        "4,4,1,-;" + XID + "79, " + "a".repeat(9000),
                        "4,5,1,-;nvidia-nvswitch0: SXid (PCI:00",
                        "4,6,1,-;" + XID + "62, a")
                .forEach(parser::accept);

        assertThat(parser.findings().skipped()).isEqualTo(6);
        assertThat(findings()).containsExactly("0000:05:00.0 XID 62 RESET");
    }

    @Test
    void aFloodKeepsEveryFaultAndALimitedNumberOfNotices() {
        log(XID + "79, lost");
        for (int i = 0; i < 100_000; i++) {
            log(XID + (1000 + i) + ", unknown");
        }
        assertThat(findings()).hasSize(KernelLogParser.MAX_FINDINGS).startsWith("0000:05:00.0 XID 79 REBOOT");
        assertThat(parser.findings().lastAlarm()).isZero();
    }

    @Test
    void anyLogGivesEachFindingItsLatestRecordAndAReplayChangesNothing() {
        var random = new Random(2);
        for (int round = 0; round < 50; round++) {
            var fresh = new KernelLogParser();
            var lines = new ArrayList<String>();
            var latest = new HashMap<String, Long>();
            for (long number = 0; number < 100; number += 1 + random.nextInt(3)) {
                int xid = List.of(13, 31, 48, 62, 79).get(random.nextInt(5));
                lines.add("4," + number + ",1,-;" + XID + xid + ", a");
                latest.put(String.valueOf(xid), number);
            }
            lines.forEach(fresh::accept);
            var once = fresh.findings();

            assertThat(lines).noneMatch(fresh::accept);
            assertThat(fresh.findings()).isEqualTo(once);
            assertThat(once.logged()).extracting(HealthReading.Numbered::number).isSorted();
            assertThat(once.logged().stream()
                            .collect(Collectors.toMap(it -> it.finding().key().code(), HealthReading.Numbered::number)))
                    .isEqualTo(latest);
        }
    }

    @Test
    void anApplicationsXidIsNoReasonToAskNvidiaSmiButAMemoryErrorIs() {
        log(XID + "13, a");
        assertThat(parser.findings().lastAlarm()).isEqualTo(-1);
        log(XID + "63, a");
        log(XID + "31, a");
        assertThat(parser.findings().withProblem("gone").lastAlarm()).isEqualTo(1);
    }

    @Test
    void noDamageThrowsOrPutsTheRecordsTextIntoAFinding() {
        Fuzz.on(
                """
                4,1,100,c;NVRM: Xid (PCI:0000:01:00 GPU-I:05 GPU-CI:00): 94, pid=7194, name=secret, Contained
                 SUBSYSTEM=pci
                4,2,100,-;NVRM: Xid (PCI:0000:05:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)
                4,3,100,-;NVRM: Xid (PCI:0000:05:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0x004505c6)
                3,4,100,-;nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 secret
                3,5,100,-;NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x62:0x40:1860)
                """,
                text -> {
                    var fresh = new KernelLogParser();
                    text.lines().forEach(fresh::accept);
                    assertThat(fresh.findings().logged())
                            .noneMatch(it -> it.finding().toString().contains("secret"));
                },
                null);
    }
}
