package dev.gpunode.lab.simulator.host;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Uses a simulated host as the agent does: through its files and its stand-in programs. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class HostFixture {
    static final String GPU = "0000:41:00.0";
    static final String AUDIO = "0000:41:00.1";
    static final String OTHER_GPU = "0000:81:00.0";
    static final Exit OK = new Exit(0, "");

    record Exit(int status, String error) {}

    @TempDir
    Path dir;

    SimulatedHost host;

    @AfterEach
    void closeHost() {
        if (host != null) {
            host.close();
        }
    }

    void boot(Preset preset) {
        boot(preset.hardware());
    }

    void boot(Hardware hardware) {
        host = SimulatedHost.start(dir, hardware, Duration.ZERO);
    }

    static ConditionFactory await() {
        return Awaitility.await().pollInterval(Duration.ofMillis(10));
    }

    static String device(String address) {
        return "sys/bus/pci/devices/" + address;
    }

    static String driver(String name) {
        return "sys/bus/pci/drivers/" + name;
    }

    Path path(String path) {
        return host.root().resolve(path);
    }

    String read(String path) {
        try {
            return Files.readString(path(path), ISO_8859_1);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    List<String> list(String path) throws IOException {
        try (var children = Files.list(path(path))) {
            return children.map(child -> child.getFileName().toString())
                    .sorted()
                    .toList();
        }
    }

    /** The name of the driver that the link leads to, or "none". */
    String driverOf(String address) throws IOException {
        var link = path(device(address) + "/driver");
        return Files.isSymbolicLink(link) ? link.toRealPath().getFileName().toString() : "none";
    }

    Process start(String program, String... arguments) throws IOException {
        var command = new ArrayList<>(List.of(host.tools().resolve(program).toString()));
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command).start();
    }

    Process startWrite(String path, String value) throws IOException {
        return feed(start("dd", "of=" + path(path), "conv=notrunc", "status=none"), value);
    }

    static Process feed(Process process, String input) throws IOException {
        try (var stdin = process.getOutputStream()) {
            stdin.write(input.getBytes(ISO_8859_1));
        }
        return process;
    }

    static Exit finish(Process process) throws Exception {
        assertThat(process.waitFor(20, TimeUnit.SECONDS)).as("has exited").isTrue();
        return new Exit(process.exitValue(), new String(process.getErrorStream().readAllBytes(), ISO_8859_1).strip());
    }

    Exit write(String path, String value) throws Exception {
        return finish(startWrite(path, value));
    }

    Exit modprobe(String module) throws Exception {
        return finish(start("modprobe", "-d", host.root().toString(), "-C", "/etc/modprobe.d", module));
    }

    Exit rmmod(String module) throws Exception {
        return finish(start("rmmod", module));
    }

    Exit systemctl(String verb, String unit) throws Exception {
        return finish(start("chroot", host.root().toString(), "systemctl", verb, unit));
    }

    void moveToVfio(String... addresses) throws Exception {
        assertThat(modprobe("vfio-pci")).isEqualTo(OK);
        for (var address : addresses) {
            assertThat(write(device(address) + "/driver_override", "vfio-pci")).isEqualTo(OK);
            if (!driverOf(address).equals("none")) {
                assertThat(write(device(address) + "/driver/unbind", address)).isEqualTo(OK);
            }
            assertThat(write(driver("vfio-pci") + "/bind", address)).isEqualTo(OK);
        }
    }

    /** The host's {@code nvidia-smi}, for {@link #GPU}. */
    Outcome smi(String arguments) {
        return host.request(new Request.Smi(false, List.of((arguments + " -i " + GPU).split(" "))));
    }

    void assertSmiSucceeds(String... smiCalls) {
        for (var call : smiCalls) {
            var outcome = smi(call);
            assertThat(outcome.status())
                    .as("%s printed %s", call, outcome.details())
                    .isZero();
        }
    }
}
