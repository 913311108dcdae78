package dev.gpunode.lab.bench;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import dev.gpunode.lab.process.Directories;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Runs each requested group of measurements in its own lab. The directory is kept only after a failure, for its logs. */
@Command(
        name = "bench",
        description = "Measures the operator and the agent on a real control plane. Leave the machine quiet.")
public final class BenchCommand implements Callable<Integer> {
    private static final List<String> USUAL = Stream.of(
                    AgentBench.KEYS,
                    TransitionBench.KEYS,
                    FleetBench.KEYS_100,
                    FleetBench.KEYS_1000,
                    FleetBench.KEYS_5000)
            .flatMap(List::stream)
            .toList();

    @Option(
            names = "--only",
            paramLabel = "KEY",
            split = ",",
            description = "The figures to measure (default: all but the soak's).")
    private List<String> only = USUAL;

    @Option(
            names = "--output",
            paramLabel = "FILE",
            defaultValue = "bench.json",
            description = "Where the figures go (default: ${DEFAULT-VALUE}).")
    private Path output;

    @Option(
            names = "--shrink",
            paramLabel = "N",
            defaultValue = "1",
            description =
                    "Divides the large fleets and the soak by N, for a trial whose figures are not what their keys say.")
    private int shrink;

    @Override
    public Integer call() throws IOException {
        var known = Stream.concat(USUAL.stream(), SoakBench.KEYS.stream()).toList();
        only.stream().filter(key -> !known.contains(key)).findFirst().ifPresent(key -> {
            throw new BadInputException("There is no figure '" + key + "'. Use some of: " + String.join(", ", known));
        });
        if (shrink < 1 || shrink > 100) {
            throw new BadInputException("--shrink must be from 1 to 100");
        }
        Files.writeString(output, "{}\n");
        var figures = new Figures(Set.copyOf(only), output);
        inLab(figures.wantsAny(AgentBench.KEYS), rig -> new AgentBench(rig, figures).run());
        inLab(figures.wantsAny(TransitionBench.KEYS), rig -> new TransitionBench(rig, figures).run());
        inLab(figures.wantsAny(FleetBench.KEYS_100), rig -> new FleetBench(rig, figures, 1).runSmall());
        inLab(
                figures.wantsAny(FleetBench.KEYS_1000) || figures.wantsAny(FleetBench.KEYS_5000),
                rig -> new FleetBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(SoakBench.KEYS), rig -> new SoakBench(rig, figures, shrink).run());
        return Program.OK;
    }

    private static void inLab(boolean wanted, Consumer<BenchLab> measure) throws IOException {
        if (!wanted) {
            return;
        }
        var dir = Files.createTempDirectory("gpunode-bench-");
        try (var rig = new BenchLab(Lab.start(dir, LabOptions.ofOwnDistribution()))) {
            rig.createPolicies();
            measure.accept(rig);
        } catch (RuntimeException e) {
            throw new IllegalStateException(Program.describe(e) + ". The logs are in " + dir, e);
        }
        Directories.delete(dir);
    }
}
