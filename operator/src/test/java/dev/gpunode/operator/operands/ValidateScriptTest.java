package dev.gpunode.operator.operands;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The validator's script, in a directory that stands for its container. */
class ValidateScriptTest {
    @TempDir
    Path root;

    @BeforeEach
    void aContainerWithAShell() throws IOException {
        for (var program : List.of("grep", "tee")) {
            write(program, "PATH=/usr/bin:/bin exec " + program + " \"$@\"");
        }
        Files.writeString(root.resolve("boot_id"), "1234\n");
        Files.createFile(root.resolve("nvidia-uvm"));
    }

    private void write(String program, String script) throws IOException {
        var file = Files.writeString(root.resolve(program), "#!/bin/sh\n" + script + "\n");
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
    }

    private void assertEnds(int status, String said) throws IOException, InterruptedException {
        var script = Scripts.text("validate.sh").replaceAll("/proc/sys/kernel/random/|/dev/(?!null)", "./");
        var container = new ProcessBuilder("/bin/sh", "-c", script).directory(root.toFile());
        container.environment().put("PATH", root.toString());
        assertThat(container.start().waitFor()).isEqualTo(status);
        assertThat(root.resolve("termination-log"))
                .content()
                .startsWith("boot 1234\n")
                .contains(said);
    }

    @Test
    void listsTheGpusThatItSees() throws Exception {
        write("nvidia-smi", "echo 00000000:3B:00.0; echo 00000000:81:00.0");
        assertEnds(0, "00000000:3B:00.0\n00000000:81:00.0\n");
    }

    @Test
    void oneFailedGpuDoesNotHideTheOthers() throws Exception {
        write(
                "nvidia-smi",
                "echo 'Unable to determine the device handle for GPU1' >&2; echo 00000000:3B:00.0; exit 15");
        assertEnds(0, "\n00000000:3B:00.0\n");
    }

    @Test
    void failsWhenTheRuntimeInjectedNothing() throws Exception {
        assertEnds(1, "nvidia-smi was not found");
    }

    @Test
    void failsInTheWordsOfNvidiaSmi() throws Exception {
        write("nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18");
        assertEnds(1, "Driver/library version mismatch");
    }

    @Test
    void failsWithoutTheDeviceFileThatCudaNeeds() throws Exception {
        write("nvidia-smi", "echo 00000000:3B:00.0");
        Files.delete(root.resolve("nvidia-uvm"));
        assertEnds(1, "nvidia-uvm cannot be opened");
    }
}
