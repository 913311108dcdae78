package dev.gpunode.cli;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.preview.PreviewBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.runtime.InputFile;
import dev.gpunode.runtime.Program;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "plan",
        description = "Says what policies would change, evict, pause and wait for on each node. It writes nothing.")
final class PlanCommand extends ClusterCommand {
    private static final int MAX_MEBIBYTES = 16;

    @Option(
            names = {"-f", "--filename"},
            paramLabel = "FILE",
            required = true,
            arity = "1..*",
            description = "GpuNodePolicies, in a file or a directory. - is standard input.")
    private List<Path> files;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) {
        var policies = read(cluster);
        var proposal = PreviewBuilder.of(cluster.fleet(), policies, Instant.now());
        var preview = proposal.preview(cluster.podFactsOn(
                proposal.affected().stream().map(ManagedNode::name).collect(Collectors.toSet())));
        output.print(preview);
        return preview.goesThrough() ? Program.OK : Program.BLOCKED;
    }

    private List<GpuNodePolicy> read(PluginClient cluster) {
        var byName = new TreeMap<String, GpuNodePolicy>();
        for (var file : Manifests.expand(files)) {
            var policies = InputFile.read(
                    file,
                    MAX_MEBIBYTES,
                    objects ->
                            PolicyFile.parseAll(objects, name -> cluster.fleet().policy(name)));
            for (var policy : policies) {
                var earlier = byName.put(policy.name(), policy);
                if (earlier != null && !earlier.getSpec().equals(policy.getSpec())) {
                    throw new BadInputException(
                            file + ": policy " + policy.name() + " is given twice, differently; preview one at a time");
                }
            }
        }
        return List.copyOf(byName.values());
    }
}
