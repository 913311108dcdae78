package dev.gpunode.cli;

import dev.gpunode.cli.migration.ImportInputs;
import dev.gpunode.cli.migration.PolicyImporter;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.InputFile;
import dev.gpunode.runtime.Program;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "import",
        description = {
            "Convert the settings of NVIDIA's GPU Operator into policies, without a cluster.",
            "The policies go to standard output. The settings that they leave out are listed on standard error.",
            "The exit status is 3 if they leave out something that changes capacity or function."
        })
final class ImportCommand implements Callable<Integer> {
    /** This is enough for the Nodes of a large cluster. */
    private static final int MAX_MEBIBYTES = 128;

    private static final String PREFIX_SYNTAX = "[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?";
    private static final String NAMESPACE_SYNTAX = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
    private static final String LABEL_SYNTAX =
            "([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?%1$s=(%1$s)?".formatted(PolicyImporter.LABEL_VALUE);

    @Option(
            names = {"-f", "--filename"},
            paramLabel = "FILE",
            required = true,
            arity = "1..*",
            description =
                    "A ClusterPolicy, a GPUCluster or Helm values, with any NVIDIADriver objects and the ConfigMaps that they name."
                            + " Add Nodes and GpuNodes to keep only the configurations in use. Use - for standard input.")
    private List<Path> files;

    @Option(
            names = "--key",
            paramLabel = "PATH",
            description = "Where the Helm values are, if that is ambiguous, such as gpu.operator or HelmRelease/gpus.")
    private @Nullable String key;

    @Option(
            names = "--node-label",
            paramLabel = "KEY=VALUE",
            defaultValue = "nvidia.com/gpu.present=true",
            description = "Select only nodes with this label (default: nvidia.com/gpu.present=true).")
    private Map<String, String> nodeLabels;

    @Option(names = "--prefix", paramLabel = "NAME", description = "The start of each name (default: imported).")
    private String prefix = "imported";

    @Option(names = "--beside", description = "Let GPU Operator keep running the operands, with source: External.")
    private boolean beside;

    @Option(
            names = {"-n", "--namespace"},
            paramLabel = "NAME",
            description = "gpunode's namespace, for the ConfigMaps that import prints (default: gpunode-system).")
    private String namespace = "gpunode-system";

    @Option(
            names = "--driver-version",
            paramLabel = "VERSION",
            description = "The driver version, if the Helm values leave it to the chart.")
    private @Nullable String driverVersion;

    @Mixin
    private OutputOptions output;

    @Override
    public Integer call() {
        if (!prefix.matches(PREFIX_SYNTAX)) {
            throw new BadInputException(
                    "--prefix '" + prefix + "' must be 1 to 32 lowercase letters, digits or hyphens");
        }
        for (var label : nodeLabels.entrySet()) {
            if (!label.toString().matches(LABEL_SYNTAX)) {
                throw new BadInputException("--node-label '" + label + "' is not a valid label");
            }
        }
        if (!namespace.matches(NAMESPACE_SYNTAX)) {
            throw new BadInputException(
                    "--namespace '" + namespace + "' must be 1 to 63 lowercase letters, digits or hyphens");
        }
        if (driverVersion != null && !driverVersion.matches(PolicyImporter.LABEL_VALUE)) {
            throw new BadInputException(
                    "--driver-version '" + driverVersion + "' must be a version such as 580.126.20");
        }
        var inputs = new ImportInputs(key);
        InputFile.expand(files).forEach(file -> InputFile.read(file, MAX_MEBIBYTES, inputs::add));
        var result = PolicyImporter.run(
                inputs, new PolicyImporter.Options(prefix, nodeLabels, beside, namespace, driverVersion));
        output.write(output.format() == OutputOptions.Format.JSON ? result.json() : result.yaml());
        var notes = result.notesText().render(false).stripTrailing();
        if (!notes.isEmpty()) {
            output.log(notes);
        }
        return result.isComplete() ? Program.OK : Program.BLOCKED;
    }
}
