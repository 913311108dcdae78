package dev.gpunode.lab.bench;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import dev.gpunode.lab.process.Directories;
import dev.gpunode.runtime.Program;
import dev.gpunode.runtime.TlsDefaults;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Runs each requested group of measurements in its own lab. The directory is kept only after a failure, for its logs. */
@Command(
        name = "bench",
        description = "Measures the operator and the agent on a real control plane. Leave the machine quiet.")
public final class BenchCommand implements Callable<Integer> {
    @Option(
            names = "--only",
            paramLabel = "KEY",
            split = ",",
            description = "The figures to measure (default: all but the soak's).")
    private List<String> only = Keys.USUAL;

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
                    "Divides the fleets, the long waits and the soak by N, for a trial whose figures are not what their keys say.")
    private int shrink;

    @Override
    public Integer call() throws IOException {
        var wanted = only.stream().map(Keys::mainKeyOf).collect(Collectors.toSet());
        if (shrink < 1 || shrink > 100) {
            throw new BadInputException("--shrink must be from 1 to 100");
        }
        Files.writeString(output, "{}\n");
        // A slow cipher would raise the floors.
        TlsDefaults.preferFastCiphers();
        var figures = new Figures(wanted, output);
        inLab(figures.wantsAny(AgentBench.KEYS), rig -> new AgentBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(TransitionBench.KEYS), rig -> new TransitionBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(SlowPullBench.KEYS), rig -> new SlowPullBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(RolloutBench.KEYS) || figures.wantsAny(FaultBench.KEYS), rig -> {
            new RolloutBench(rig, figures, shrink).run();
            new FaultBench(rig, figures, shrink).run();
        });
        inLab(figures.wantsAny(FleetBench.KEYS_100), rig -> new FleetBench(rig, figures, 1).runSmall());
        inLab(
                figures.wantsAny(FleetBench.KEYS_1000) || figures.wantsAny(FleetBench.KEYS_5000),
                rig -> new FleetBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(SliceBench.KEYS), rig -> new SliceBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(WaitingBench.KEYS), rig -> new WaitingBench(rig, figures, shrink).run());
        inLab(figures.wantsAny(SoakBench.KEYS), rig -> new SoakBench(rig, figures, shrink).run());
        return Program.OK;
    }

    private static void inLab(boolean wanted, Consumer<BenchLab> measure) throws IOException {
        if (!wanted) {
            return;
        }
        var dir = Files.createTempDirectory("gpunode-bench-");
        try (var rig = new BenchLab(Lab.start(dir, LabOptions.ofOwnDistribution()))) {
            rig.createContainersPolicy();
            measure.accept(rig);
        } catch (RuntimeException e) {
            throw new IllegalStateException(Program.describe(e) + ". The logs are in " + dir, e);
        }
        Directories.delete(dir);
    }
}
