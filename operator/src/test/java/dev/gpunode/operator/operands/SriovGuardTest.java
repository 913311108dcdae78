package dev.gpunode.operator.operands;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The vGPU manager's start script, with its paths moved into a directory. */
class SriovGuardTest {
    @TempDir
    Path root;

    private record Ended(int status, List<String> lines) {}

    @BeforeEach
    void gpusOnEachDriver() throws IOException {
        gpu("nvidia/0000:41:00.0", "32");
        gpu("nvidia/0000:42:00.0", "0");
        gpu("pci-pf-stub/0000:61:00.0", "32");
        gpu("vfio-pci/0000:81:00.0", "32");
        write("sys/bus/pci/drivers/nvidia/0000:41:00.4/vendor", "0x10de");
        write("usr/lib/nvidia/sriov-manage", "#!/bin/bash\necho \"$*\"\n[ \"$*\" != '-d 0000:41:00.0' ]");
    }

    private void gpu(String place, String functions) throws IOException {
        write("sys/bus/pci/drivers/" + place + "/vendor", "0x10de");
        write("sys/bus/pci/drivers/" + place + "/sriov_totalvfs", functions);
    }

    private void write(String path, String text) throws IOException {
        Files.createDirectories(root.resolve(path).getParent());
        assertThat(Files.writeString(root.resolve(path), text + "\n").toFile().setExecutable(true))
                .isTrue();
    }

    private String moved(String script) {
        return script.replaceAll(" /(sys|usr/lib)/", " " + root + "/$1/");
    }

    private Ended run(String manager) throws Exception {
        write("nvidia-driver", moved(manager));
        var guard = moved(Scripts.text("sriov-guard.sh"));
        var builder =
                new ProcessBuilder("sh", "-c", guard, "sriov-guard", "nvidia-driver", "init").redirectErrorStream(true);
        builder.environment().put("PATH", root + ":/usr/bin:/bin");
        builder.environment().put("TMPDIR", root.toString());
        var process = builder.start();
        var lines = process.inputReader().lines().toList();
        return new Ended(process.waitFor(), lines);
    }

    @Test
    void allBecomesEachGpuThatIsNotOnVfio() throws Exception {
        assertThat(run("#!/bin/bash\nset -eu\n /usr/lib/nvidia/sriov-manage -e ALL"))
                .isEqualTo(new Ended(0, List.of("-e 0000:41:00.0", "-e 0000:61:00.0")));
    }

    @Test
    void oneFailureReachesTheManagerAndStopsNoOtherGpu() throws Exception {
        assertThat(run("#!/usr/bin/env bash\nset -eu\nif /usr/lib/nvidia/sriov-manage -d ALL; then exit 0; fi\nexit 7"))
                .isEqualTo(new Ended(7, List.of("-d 0000:41:00.0", "-d 0000:61:00.0")));
    }

    @Test
    void aCallForOneGpuIsUnchanged() throws Exception {
        assertThat(run("#!/bin/bash\n /usr/lib/nvidia/sriov-manage -e 0000:42:00.0")
                        .lines())
                .containsExactly("-e 0000:42:00.0");
    }

    @Test
    void aManagerThatCannotBeGuardedStartsOnlyWithoutPassthroughGpus() throws Exception {
        var refused = run("#!/bin/sh\necho started");
        assertThat(refused.status()).isEqualTo(1);
        assertThat(refused.lines()).singleElement().asString().contains("0000:81:00.0", "not a bash script");

        Files.delete(root.resolve("sys/bus/pci/drivers/vfio-pci/0000:81:00.0/sriov_totalvfs"));
        assertThat(run("#!/bin/sh\necho started")).isEqualTo(new Ended(0, List.of("started")));
    }
}
