package dev.gpunode.operator.operands;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The start scripts, with their paths moved into a directory, as after a reboot with gpunode uninstalled. */
class UnattendedScriptsTest {
    @TempDir
    Path root;

    private Process start(String script, String... arguments) throws IOException {
        for (var directory : List.of("run/nvidia/validations", "var/lib/gpunode", "lib/firmware")) {
            Files.createDirectories(root.resolve(directory));
        }
        var text = Scripts.text(script).replaceAll("(?<=[=\"])/(run|var|lib)/", "./$1/");
        return new ProcessBuilder(Stream.concat(Stream.of("sh", "-c", text, script), Stream.of(arguments))
                        .toList())
                .directory(root.toFile())
                .redirectErrorStream(true)
                .start();
    }

    @Test
    void theDriverAndThenItsUsersStartOnlyOnceTheUnattendedFileExists() throws Exception {
        var driver = start("driver-gate.sh", "true");
        var plugin = start("await-markers.sh", "toolkit-ready", "driver-ready", "--", "printenv", "NVIDIA_DRIVER_ROOT");
        try {
            assertThat(driver.waitFor(500, TimeUnit.MILLISECONDS)).isFalse();
            Files.writeString(
                    root.resolve("var/lib/gpunode/unattended"),
                    "IS_HOST_DRIVER=false\nNVIDIA_DRIVER_ROOT=/run/nvidia/driver\n");
            assertThat(driver.waitFor(30, TimeUnit.SECONDS)).isTrue();
            assertThat(driver.exitValue()).isZero();
            assertThat(root.resolve("run/nvidia/gpunode-driver.started")).exists();

            assertThat(plugin.waitFor(1200, TimeUnit.MILLISECONDS)).isFalse();
            Files.createFile(root.resolve("run/nvidia/validations/.driver-ctr-ready"));
            assertThat(plugin.waitFor(30, TimeUnit.SECONDS)).isTrue();
            assertThat(plugin.inputReader().lines()).endsWith("/run/nvidia/driver");
        } finally {
            List.of(driver, plugin).forEach(Process::destroyForcibly);
        }
    }
}
