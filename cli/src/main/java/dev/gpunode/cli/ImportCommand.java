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
            "Turns the settings of NVIDIA's GPU Operator into policies. It needs no cluster, and changes nothing.",
            "The policies go to standard output, and each setting that they leave out to standard error.",
            "It exits with 3 if they leave out something that changes capacity or function."
        })
final class ImportCommand implements Callable<Integer> {
    /** Room for the Nodes of a large cluster. */
    private static final int MAX_MEBIBYTES = 128;

    private static final String NAME = "[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?";
    private static final String LABEL = "([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?VALUE=(VALUE)?"
            .replace("VALUE", "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?");

    @Option(
            names = {"-f", "--filename"},
            paramLabel = "FILE",
            required = true,
            arity = "1..*",
            description =
                    "A ClusterPolicy or Helm values; vGPU and MIG configurations; and, to keep only those in use, Nodes and GpuNodes. - is standard input.")
    private List<Path> files;

    @Option(
            names = "--key",
            paramLabel = "PATH",
            description =
                    "Where the Helm values are nested, such as gpu.operator or HelmRelease/gpus, if that cannot be told.")
    private @Nullable String key;

    @Option(
            names = "--node-label",
            paramLabel = "KEY=VALUE",
            defaultValue = "nvidia.com/gpu.present=true",
            description = "Select only nodes with this label (default: nvidia.com/gpu.present=true).")
    private Map<String, String> nodeLabels;

    @Option(
            names = "--prefix",
            paramLabel = "NAME",
            defaultValue = "imported",
            description = "What the policies' names begin with (default: imported).")
    private String prefix;

    @Option(names = "--beside", description = "Leave the operands to GPU Operator, with source: External.")
    private boolean beside;

    @Mixin
    private OutputOptions output;

    @Override
    public Integer call() {
        if (!prefix.matches(NAME)) {
            throw new BadInputException(
                    "--prefix '" + prefix + "' must be up to 32 lower-case letters, digits and hyphens");
        }
        nodeLabels.entrySet().stream()
                .filter(label -> !label.toString().matches(LABEL))
                .findFirst()
                .ifPresent(label -> {
                    throw new BadInputException("--node-label '" + label + "' is not a valid label");
                });
        var inputs = new ImportInputs(key);
        Manifests.expand(files).forEach(file -> InputFile.read(file, MAX_MEBIBYTES, inputs::add));
        var imported = PolicyImporter.of(inputs, new PolicyImporter.Choices(prefix, nodeLabels, beside));
        output.write(output.format() == OutputOptions.Format.JSON ? imported.json() : imported.yaml());
        if (!imported.notes().isEmpty()) {
            output.remark(imported.remarks().render(false).stripTrailing());
        }
        return imported.isComplete() ? Program.OK : Program.BLOCKED;
    }
}
