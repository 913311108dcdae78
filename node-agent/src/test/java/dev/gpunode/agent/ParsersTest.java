package dev.gpunode.agent;

import static dev.gpunode.agent.StoredSamples.sample;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.api.policy.Window;
import dev.gpunode.core.Fuzz;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Properties of the parsers on generated values, and their limits. {@code SmiOutputTest} does the same for nvidia-smi. */
class ParsersTest {
    private static final int CASES = 2000;

    private final Random random = new Random(1);

    @Test
    void aDamagedJournalOrCheckpointIsUnreadableOrSurvivesBeingWrittenAgain() throws IOException {
        Fuzz.on(
                sample("journal-1.json"),
                text -> {
                    assertThat(Journal.read(text).exists()).isTrue();
                    Journal.read(text)
                            .readable()
                            .ifPresent(journal -> assertThat(
                                            Journal.FORMAT.read(journal.write()).readable())
                                    .contains(journal));
                },
                null);
        Fuzz.on(
                sample("mirror-1.json"),
                text -> {
                    assertThat(AgentCheckpoint.read(text).exists()).isTrue();
                    AgentCheckpoint.read(text)
                            .readable()
                            .ifPresent(checkpoint -> assertThat(AgentCheckpoint.FORMAT
                                            .read(checkpoint.write())
                                            .readable())
                                    .contains(checkpoint));
                },
                null);
    }

    @Test
    void aStoredRecordThatIsTooLongOrTooDeepIsUnreadable() throws IOException {
        assertThat(Journal.read(sample("journal-1.json") + " ".repeat(1 << 20)).toString())
                .contains("longer than 1048576");
        assertThat(Journal.read("[".repeat(100_000))).isInstanceOf(Stored.Unreadable.class);
    }

    @Test
    void aMountPointSurvivesTheKernelsEscapes() {
        for (int i = 0; i < CASES; i++) {
            var point = "/"
                    + random.ints(8, 0, 9)
                            .mapToObj(letter -> "a/ \t\n\\$-0".substring(letter, letter + 1))
                            .collect(Collectors.joining());
            var escaped = point.replace("\\", "\\134")
                    .replace(" ", "\\040")
                    .replace("\t", "\\011")
                    .replace("\n", "\\012");
            boolean shared = random.nextBoolean();
            assertThat(Mount.parse(i + " 7 0:5 / " + escaped + " rw" + (shared ? " shared:3" : "")
                            + " master:1 - tmpfs shared:x rw"))
                    .contains(new Mount(i, 7, point, shared));
        }
        Fuzz.on(
                "36 35 98:0 /a /run/nvidia/dri\\040ver rw,noatime shared:1 master:2 - ext3 /dev/root rw",
                Mount::parse,
                null);
    }

    @Test
    void anAddressOrIdIsTheSameInEverySpelling() {
        for (int i = 0; i < CASES; i++) {
            var address = new PciAddress(
                    random.nextInt(i % 2 == 0 ? 0x10000 : 0x100000),
                    random.nextInt(256),
                    random.nextInt(32),
                    random.nextInt(8));
            Object[] parts = {address.domain(), address.bus(), address.slot(), address.function()};
            assertThat(address).hasToString("%04x:%02x:%02x.%x".formatted(parts));
            assertThat(Stream.of("%04x:%02x:%02x.%x", "%08X:%02X:%02X.%X", "pci_%04x_%02x_%02x_%x")
                            .map(form -> PciAddress.parse(form.formatted(parts))))
                    .containsOnly(address);
            var id = new DeviceId(DeviceId.NVIDIA, random.nextInt(0x10000));
            assertThat(Stream.of(id.toString(), "[" + id + "]", "0x%04X10DE".formatted(id.device()))
                            .map(DeviceId::parse))
                    .containsOnly(id);
        }
        Fuzz.on("0000:41:00.0", PciAddress::parse, IllegalArgumentException.class);
        Fuzz.on("[10de:2330]", DeviceId::parse, IllegalArgumentException.class);
    }

    @Test
    void aTimespanIsReadAsItIsWritten() {
        random.longs(CASES, 1, 99_999L * 3600)
                .mapToObj(Timespan::new)
                .forEach(span -> assertThat(Timespan.parse(span.toString())).isEqualTo(span));
        Fuzz.on("1.5h", Timespan::parse, IllegalArgumentException.class);
    }

    @Test
    void aWindowIsOpenFromEachOpeningForItsDurationInEveryZone() {
        var zones = ZoneId.getAvailableZoneIds().stream().sorted().toList();
        for (int i = 0; i < CASES; i++) {
            var window = new Window(
                    List.of(Window.Day.values()[random.nextInt(7)]),
                    random.nextInt(24) + ":" + random.nextInt(6) + "0",
                    new Timespan(1 + random.nextInt(2 * 86_400)),
                    zones.get(random.nextInt(zones.size())));
            var now = Instant.parse("2026-01-01T00:00:00Z").plusSeconds(random.nextInt(2 * 365 * 86_400));
            var opens = window.nextOpening(now).orElseThrow();
            var closes = window.duration().after(opens);
            assertThat(opens)
                    .as("%s after %s", window, now)
                    .isAfter(now)
                    .isBefore(now.plus(Duration.ofDays(7).plusHours(3)));
            assertThat(Stream.of(opens.minusSeconds(1), opens, closes.minusSeconds(1), closes)
                            .map(window::isOpen))
                    .as("%s at %s", window, opens)
                    .containsExactly(false, true, true, false);
        }
    }
}
