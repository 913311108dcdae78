package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.SOURCE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.ProcessId;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("cluster")
@Tag("long")
class TeardownIT {
    /** Starts a cluster with a node, prints its directory, and waits to be killed. */
    public static void main(String[] arguments) throws IOException {
        try (var cluster = RealCluster.start(Path.of(arguments[0]), Path.of(arguments[1]))) {
            cluster.addNode("doomed", Preset.CLEAN.hardware(), Map.of()).awaitReady();
            System.out.println(cluster.state().path());
            System.in.readAllBytes();
        }
    }

    @Test
    void aKilledRunLeavesNoProcessAndTheNextRemovesTheRest(@TempDir Path logs) throws IOException {
        var run = new ProcessBuilder(Command.of(Children.java(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
                        .with(
                                "-cp",
                                System.getProperty("java.class.path"),
                                getClass().getName(),
                                SOURCE,
                                logs)
                        .line())
                .redirectError(Redirect.appendTo(
                        SOURCE.resolve("lab/target/killed-cluster.log").toFile()))
                .start();
        var printed = run.inputReader().readLine();
        assertThat(printed)
                .as("the cluster's directory; see lab/target/killed-cluster.log")
                .isNotNull();
        var directory = Path.of(printed);
        var cgroup = new StateDirectory(directory).cgroup();
        var processes = ProcessId.of(run.pid()).orElseThrow().descendants();
        assertThat(Files.readString(cgroup.resolve("doomed/cgroup.procs"))).isNotEmpty();

        run.toHandle().destroyForcibly();

        eventually().until(() -> processes.stream().noneMatch(ProcessId::isAlive));
        StateDirectory.create().close();
        assertThat(directory).doesNotExist();
        assertThat(cgroup).doesNotExist();
        assertThat(Files.readString(Path.of("/proc/self/mountinfo"))).doesNotContain(directory.toString(), "hostfs");
    }
}
