package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.fleet.FleetStatus;
import dev.gpunode.runtime.Program;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "status", description = "Shows each policy's rollout, and each node GPU by GPU.")
final class StatusCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "Only these nodes.")
    private List<String> nodes = List.of();

    @Option(
            names = {"-p", "--policy"},
            paramLabel = "POLICY",
            description = "Only this policy and its nodes.")
    private @Nullable String policy;

    @Option(
            names = {"-l", "--selector"},
            paramLabel = "SELECTOR",
            description = "Only the nodes that have these labels now.")
    private @Nullable String selector;

    @Option(
            names = {"-w", "--watch"},
            description = "Then print each change, until interrupted.")
    private boolean watch;

    @Option(names = "--until-ready", description = "Watch, and end once all that is shown is Ready.")
    private boolean untilReady;

    @Mixin
    private OutputOptions output;

    @Override
    int run(PluginClient cluster) throws InterruptedException {
        var fleet = cluster.fleet();
        var view = view(cluster, fleet);
        var status = view.apply(fleet);
        output.print(status);
        if (watch || untilReady) {
            status = follow(cluster, view, status);
        }
        return status.allReady() ? Program.OK : Program.BLOCKED;
    }

    private Function<ClusterSnapshot, FleetStatus> view(PluginClient cluster, ClusterSnapshot first) {
        var named = nodes.stream().map(name -> node(first, name).name()).toList();
        var only = Optional.ofNullable(policy).map(name -> policy(first, name));
        var labelled = Optional.ofNullable(selector).map(cluster::nodesMatching);
        boolean allPolicies = only.isEmpty() && named.isEmpty() && labelled.isEmpty();
        return fleet -> {
            var members = (named.isEmpty() ? fleet.gpuMembers() : fleet.members())
                    .stream()
                            .filter(member -> named.isEmpty() || named.contains(member.name()))
                            .filter(member -> labelled.map(names -> names.contains(member.name()))
                                    .orElse(true))
                            .filter(member ->
                                    only.map(member.selection()::includes).orElse(true))
                            .toList();
            // For some nodes alone, a policy's other nodes must not decide the exit status.
            var policies = fleet.policies().stream()
                    .filter(each -> allPolicies
                            || only.filter(one -> one.name().equals(each.name()))
                                    .isPresent())
                    .toList();
            return FleetStatus.of(policies, members);
        };
    }

    private FleetStatus follow(PluginClient cluster, Function<ClusterSnapshot, FleetStatus> view, FleetStatus first)
            throws InterruptedException {
        var shown = first;
        boolean live = true;
        try (var fleet = cluster.watch()) {
            output.write(output.format() == OutputOptions.Format.TEXT ? "\n" : "");
            while (!(untilReady && shown.allReady()) && !output.isClosed()) {
                var status = view.apply(fleet.next());
                if (fleet.isLive() != live) {
                    live = !live;
                    output.remark(live ? "The API server is back." : "The API server does not answer; waiting for it.");
                }
                if (output.format() == OutputOptions.Format.TEXT) {
                    output.print(status.changesSince(
                            shown,
                            LocalTime.now(ZoneId.systemDefault()).format(DateTimeFormatter.ofPattern("HH:mm:ss"))));
                } else if (!status.equals(shown)) {
                    output.write(output.format() == OutputOptions.Format.YAML ? "---\n" : "");
                    output.print(status);
                }
                shown = status;
            }
        }
        return shown;
    }
}
