package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that describe a lab to be started. */
final class StartOptions {
    private static final Pattern AMOUNT = Pattern.compile("(\\d{1,6}(?:\\.\\d+)?)(ms|s|m|h)");
    private static final Map<String, Long> MILLIS = Map.of("ms", 1L, "s", 1000L, "m", 60_000L, "h", 3_600_000L);

    @Option(
            names = "--node",
            required = true,
            arity = "1..*",
            paramLabel = "NAME=PRESET",
            description = "A node, and the host that it starts as, such as gpu-1=clean or gpu-2=host-driver.")
    private List<String> nodes;

    @Option(
            names = "--step-delay",
            paramLabel = "DURATION",
            description = "Slows every host write, such as by 2s or 500ms. Default: none.")
    private String stepDelay = "0";

    @Option(
            names = "--dist",
            paramLabel = "DIR",
            description =
                    "Runs the operator, the agents and the CRDs of another build's target/dist. Default: this build's.")
    private @Nullable Path dist;

    @Option(
            names = "--no-nfd",
            description =
                    "Registers the nodes without Node Feature Discovery's label, so that gpunode has to find their GPUs.")
    private boolean withoutNfd;

    @Option(
            names = "--feature-gates",
            split = ",",
            paramLabel = "NAME=BOOLEAN",
            description =
                    "Feature gates for Kubernetes, such as DRADeviceTaints=true,DRAExtendedResource=true. Default: none.")
    private List<String> featureGates = new ArrayList<>();

    List<String> featureGates() {
        for (var gate : featureGates) {
            if (!gate.matches("[A-Za-z0-9]+=(true|false)")) {
                throw new BadInputException(
                        "--feature-gates takes NAME=true or NAME=false, such as DRADeviceTaints=true, not '" + gate
                                + "'");
            }
        }
        return List.copyOf(featureGates);
    }

    Map<String, String> labels() {
        return withoutNfd ? Map.of(LabKubelet.NFD_LABEL, "") : Map.of();
    }

    Distribution dist() {
        return dist == null ? Distribution.own() : Distribution.given("--dist", dist);
    }

    List<NodeSpec> nodes() {
        return NodeSpec.parseAll(nodes);
    }

    Duration stepDelay() {
        return duration(stepDelay);
    }

    /** Checks the options, and returns them as arguments for another process. */
    List<String> checkedArguments() {
        var arguments = new ArrayList<String>();
        nodes().forEach(node -> arguments.add("--node=" + node.argument()));
        duration(stepDelay);
        arguments.add("--step-delay=" + stepDelay);
        if (dist != null) {
            arguments.add("--dist=" + dist().root());
        }
        featureGates().forEach(gate -> arguments.add("--feature-gates=" + gate));
        if (withoutNfd) {
            arguments.add("--no-nfd");
        }
        return arguments;
    }

    static Duration duration(String text) {
        if (!text.matches("0|(" + AMOUNT + "){1,4}")) {
            throw new BadInputException("--step-delay takes a duration such as 2s, 500ms or 1m30s, not '" + text + "'");
        }
        return Duration.ofMillis(AMOUNT.matcher(text)
                .results()
                .mapToLong(part -> new BigDecimal(part.group(1))
                        .multiply(BigDecimal.valueOf(MILLIS.getOrDefault(part.group(2), 0L)))
                        .longValue())
                .sum());
    }
}
