package dev.gpunode.lab.bench;

import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import dev.gpunode.lab.process.Children;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Times the shipped plugin as an admin runs it, through kubectl. */
record Plugin(Lab lab) {
    static final int RUNS = 3;

    private static final int LIMIT_MINUTES = 5;

    /** From the start of kubectl to its exit. Each run must succeed, and must print the node. */
    double medianSeconds(String node, String... arguments) {
        var command = Stream.concat(Stream.of(lab.kubectl().toString(), "gpunode"), Stream.of(arguments))
                .toList();
        var path = LabOptions.ofOwnDistribution().dist().resolve("bin") + ":"
                + System.getenv().getOrDefault("PATH", "/usr/bin:/bin");
        var environment = Map.of("KUBECONFIG", lab.kubeconfig().toString(), "PATH", path);
        var output = lab.logs().resolve("plugin.log");
        var seconds = new ArrayList<Double>();
        try (var children = new Children(lab.logs())) {
            for (int run = 0; run < RUNS; run++) {
                Files.deleteIfExists(output);
                var start = Instant.now();
                var child = children.start("kubectl gpunode", command, environment, output);
                int status = child.process()
                        .onExit()
                        .orTimeout(LIMIT_MINUTES, TimeUnit.MINUTES)
                        .join()
                        .exitValue();
                seconds.add(BenchLab.seconds(start, Instant.now()));
                if (status != 0) {
                    throw child.failure("exited with status " + status);
                }
                if (!Files.readString(output).contains(node)) {
                    throw child.failure("did not print node " + node);
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot use " + output, e);
        }
        return BenchLab.median(seconds);
    }
}
