package dev.gpunode.lab.e2e.local;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/**
 * How to run a {@link Lab}.
 *
 * @param dist the build whose operator, agent and CRDs run
 * @param stepDelay how long each host write takes, on nodes that have no delay of their own
 * @param progress takes a line for each slow step of the start
 * @param operatorArguments further arguments for {@code gpunode-operator run}
 * @param featureGates those of Kubernetes, as NAME=true or NAME=false
 */
public record LabOptions(
        Path dist,
        Duration stepDelay,
        Consumer<String> progress,
        List<String> operatorArguments,
        List<String> featureGates) {
    /** No step delay; progress goes to standard error. */
    public static LabOptions of(Path dist) {
        return new LabOptions(dist, Duration.ZERO, System.err::println, List.of(), List.of());
    }

    /** For code that runs from the distribution's own jar. */
    public static LabOptions ofOwnDistribution() {
        return of(Distribution.own().root());
    }

    public LabOptions withStepDelay(Duration delay) {
        return new LabOptions(dist, delay, progress, operatorArguments, featureGates);
    }

    public LabOptions withProgress(Consumer<String> listener) {
        return new LabOptions(dist, stepDelay, listener, operatorArguments, featureGates);
    }

    public LabOptions withOperatorArguments(String... arguments) {
        return new LabOptions(dist, stepDelay, progress, List.of(arguments), featureGates);
    }

    public LabOptions withFeatureGates(List<String> gates) {
        return new LabOptions(dist, stepDelay, progress, operatorArguments, gates);
    }
}
