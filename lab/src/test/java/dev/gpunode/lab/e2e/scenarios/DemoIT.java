package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** {@code gpunode-lab demo}, from a copy of the distribution. It brings its own lab. */
@Execution(ExecutionMode.CONCURRENT)
@Tag("long")
class DemoIT {
    @TempDir
    Path dir;

    @Test
    void tellsItsWholeStoryAndLeavesNothing() throws Exception {
        var demo = start();
        try {
            assertThat(demo.waitFor(10, TimeUnit.MINUTES)).isTrue();
            assertThat(demo.exitValue()).as(output()).isZero();
        } finally {
            demo.destroyForcibly();
        }

        assertThat(output())
                .containsSubsequence(
                        "gpu.deploy.nvsm=canary",
                        "HostDriverPresent",
                        "TakeOver",
                        "gpu.deploy.nvsm=paused-for-gpunode",
                        "$ kill -9",
                        "condition met",
                        "gpu.deploy.nvsm=canary",
                        "ImagePullFailed",
                        "[ok] the training pod still runs",
                        "rollout undo",
                        "kubectl gpunode health",
                        "was reset once",
                        "Done in")
                .doesNotContain("\033");
        assertThat(output().lines()).allSatisfy(line -> assertThat(line).hasSizeLessThanOrEqualTo(100));
        assertNothingLeft();
    }

    @Test
    void cleansUpWhenItIsInterrupted() throws Exception {
        var demo = start();
        try {
            eventually(() -> assertThat(output()).contains("Starting the operator"));
            assertThat(processes()).hasSizeGreaterThan(1);
            // The JVM treats SIGTERM as it does Ctrl-C, which a build in the background ignores.
            demo.destroy();
            assertThat(demo.waitFor(2, TimeUnit.MINUTES)).isTrue();
            assertThat(demo.exitValue()).isNotZero();
        } finally {
            demo.destroyForcibly();
        }

        assertThat(output()).doesNotContain("Exception", "Done in");
        assertNothingLeft();
    }

    private Process start() throws IOException {
        var dist = dir.resolve("copied dist");
        PathUtils.copyDirectory(NodePool.dist(), dist, StandardCopyOption.COPY_ATTRIBUTES);
        var builder = new ProcessBuilder(dist.resolve("bin/gpunode-lab").toString(), "demo")
                .directory(dir.toFile())
                .redirectErrorStream(true)
                .redirectOutput(dir.resolve("output").toFile());
        builder.environment().put("GPUNODE_JAVA_OPTS", "-Djava.io.tmpdir=" + Files.createDirectory(dir.resolve("tmp")));
        builder.environment().put("KUBECONFIG", dir.resolve("no-cluster").toString());
        return builder.start();
    }

    private String output() throws IOException {
        return Files.readString(dir.resolve("output"));
    }

    private void assertNothingLeft() {
        eventually(() -> assertThat(processes()).isEmpty());
        assertThat(dir.resolve("tmp")).isEmptyDirectory();
    }

    private List<String> processes() {
        return ProcessHandle.allProcesses()
                .flatMap(process -> process.info().commandLine().stream())
                .filter(command -> command.contains(dir.toString()))
                .toList();
    }
}
