package dev.gpunode.cli;

import dev.gpunode.cli.cluster.ConnectionOptions;
import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.runtime.Program;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.Spec;

@Command(
        name = "kubectl-gpunode",
        description = "Inspect, preview and control the GPU nodes that gpunode manages.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        versionProvider = Program.Version.class,
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 110,
        exitCodeListHeading = "Exit status:%n",
        exitCodeList = {"0:success", "1:failure", "2:invalid input or usage", "3:blocked or not ready"},
        subcommands = {
            StatusCommand.class,
            WhyCommand.class,
            PlanCommand.class,
            ProfilesCommand.class,
            HistoryCommand.class,
            HealthCommand.class,
            ApproveCommand.class,
            RolloutCommand.class,
            RetryCommand.class,
            RepairCommand.class,
            RebootCommand.class,
            ImportCommand.class,
            ReportCommand.class,
            CompletionCommand.class
        })
public final class PluginCommand implements Callable<Integer> {
    @Spec
    private CommandSpec command;

    @Mixin
    private ConnectionOptions connection;

    public static void main(String[] args) {
        // The output is UTF-8 in every locale, because kubectl reads the policies from import as UTF-8.
        var line = Program.commandLine(new PluginCommand())
                .setOut(new PrintWriter(System.out, true, StandardCharsets.UTF_8));
        if (args.length > 0 && args[0].equals(Completer.NAME)) {
            Completer.complete(line.getCommandSpec(), List.of(args).subList(1, args.length), Completer::readCluster)
                    .forEach(System.out::println);
            System.exit(Program.OK);
        }
        System.exit(line.execute(args));
    }

    PluginClient connect() {
        return connection.connect();
    }

    @Override
    public Integer call() {
        command.commandLine().usage(command.commandLine().getErr());
        return Program.BAD_INPUT;
    }
}
