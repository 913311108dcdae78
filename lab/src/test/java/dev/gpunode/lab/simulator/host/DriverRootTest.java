package dev.gpunode.lab.simulator.host;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The simulator has the pitfalls that a driver's teardown must avoid. */
class DriverRootTest {
    private static final String ROOT = ContainerHost.DRIVER_ROOT;
    private static final String SETTING = "/sys/module/firmware_class/parameters/path";

    @TempDir
    Path dir;

    private SimulatedHost host;

    @BeforeEach
    void start() {
        host = SimulatedHost.start(dir, Preset.CLEAN, Duration.ZERO);
    }

    @AfterEach
    void stop() {
        host.close();
    }

    @Test
    void unmountingASharedLayerTakesTheHostsOwnMountsAlong() {
        host.privileged().mountDriverRoot();

        host.request(new Request.Unmount(ROOT));

        assertThat(host.show().mounts()).containsExactly("/", "/proc", "/sys", "/dev", "/run");
    }

    @Test
    void eachLayerNeedsItsOwnIsolationAndItsOwnUnmount() {
        var own = host.show().mounts();
        host.privileged().mountDriverRoot();
        host.privileged().mountDriverRoot();

        host.request(new Request.MakeSlaves(ROOT));
        host.request(new Request.Unmount(ROOT));
        assertThat(host.show().mounts()).containsAll(own).containsOnlyOnce(ROOT);

        host.request(new Request.Unmount(ROOT));
        assertThat(host.show().mounts()).doesNotContain(ROOT, "/dev/pts");
        assertThat(host.request(new Request.Unmount(ROOT)).errno()).isEqualTo(Errno.EINVAL);
        assertThat(host.show().writes()).isEqualTo(4);
    }

    @Test
    void onlyANulClearsTheFirmwarePath() {
        host.privileged().setFirmwarePath("/old");

        assertThat(firmwareAfter("", Errno.OK)).isEqualTo("/old\n");
        assertThat(firmwareAfter("x".repeat(256), Errno.ENOSPC)).isEqualTo("/old\n");
        assertThat(firmwareAfter("\n", Errno.OK)).isEqualTo("\n\n");
        assertThat(firmwareAfter("\0", Errno.OK)).isEqualTo("\n");
    }

    @Test
    void aScriptRunsOnTheSimulatedRootAndNowhereElse() {
        var paths = List.of(ROOT, "", "");
        assertThat(host.request(new Request.RunScript("mkdir -p \"$1\"", paths)).errno())
                .isEqualTo(Errno.OK);
        assertThat(host.root().resolve("run/nvidia/driver")).isDirectory();

        var beside = dir.resolve("beside");
        assertThat(List.of(
                        new Request.RunScript("mkdir " + beside, paths),
                        new Request.RunScript("mkdir ../beside", paths),
                        new Request.RunScript("touch \"$1.new\"", paths),
                        new Request.RunScript("mkdir \"$1\"", List.of("/run/nvidia/../../../beside", "", ""))))
                .allMatch(script -> host.request(script).errno() == Errno.EPERM);
        assertThat(beside).doesNotExist();
    }

    private String firmwareAfter(String value, Errno result) {
        assertThat(host.write(SETTING, value.getBytes(ISO_8859_1))).isEqualTo(result);
        return host.privileged().read(SETTING).orElseThrow();
    }
}
