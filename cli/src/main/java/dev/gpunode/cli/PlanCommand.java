package dev.gpunode.cli;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.cluster.ConfigMapLookup;
import dev.gpunode.cli.cluster.DraReader;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.preview.PreviewBuilder;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.runtime.InputFile;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "plan", description = "Preview what policies would change, evict, pause and wait for on each node.")
final class PlanCommand extends ClusterCommand {
    private static final int MAX_MEBIBYTES = 16;

    @Option(
            names = {"-f", "--filename"},
            paramLabel = "FILE",
            required = true,
            arity = "1..*",
            description = "A file or a directory with GpuNodePolicies. Use - for standard input.")
    private List<Path> files;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        var policies = readPolicies(cluster);
        var configMaps = new ConfigMapLookup(client.client(), cluster.policies());
        policies.forEach(policy -> policy.setStatus(policy.getStatus().with(null, configMaps.copiesFor(policy))));
        var builder = PreviewBuilder.of(cluster, policies, Instant.now());
        var nodes = builder.affected().stream().map(ManagedNode::name).collect(Collectors.toSet());
        var dra = new DraReader(client, output::log).read(builder.concernedWithDra(), builder.switchingAllocation());
        var preview = builder.build(client.podViewsOn(nodes), dra);
        output.print(preview);
        return exitStatus(preview.canProceed());
    }

    private List<GpuNodePolicy> readPolicies(ClusterSnapshot cluster) {
        var byName = new TreeMap<String, GpuNodePolicy>();
        for (var file : InputFile.expand(files)) {
            for (var policy : InputFile.read(file, MAX_MEBIBYTES, all -> PolicyFile.parseAll(all, cluster::policy))) {
                var earlier = byName.put(policy.name(), policy);
                if (earlier != null && !earlier.getSpec().equals(policy.getSpec())) {
                    throw new BadInputException(
                            file + ": policy " + policy.name() + " has two different definitions; give only one");
                }
            }
        }
        return List.copyOf(byName.values());
    }
}
