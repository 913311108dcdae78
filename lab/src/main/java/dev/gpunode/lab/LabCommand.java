package dev.gpunode.lab;

import dev.gpunode.lab.bench.BenchCommand;
import dev.gpunode.lab.e2e.demo.DemoCommand;
import dev.gpunode.lab.e2e.local.AgentCommand;
import dev.gpunode.lab.e2e.local.DownCommand;
import dev.gpunode.lab.e2e.local.OperatorCommand;
import dev.gpunode.lab.e2e.local.ServeCommand;
import dev.gpunode.lab.e2e.local.SimulatedHostCommand;
import dev.gpunode.lab.e2e.local.UpCommand;
import dev.gpunode.lab.e2e.local.UpgradeCommand;
import dev.gpunode.runtime.Program;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

/** The {@code gpunode-lab} program. */
@Command(
        name = "gpunode-lab",
        description = "Runs gpunode on a real local control plane, with simulated GPU hosts. Needs no root and no GPU.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        versionProvider = Program.Version.class,
        subcommands = {
            DemoCommand.class,
            BenchCommand.class,
            UpCommand.class,
            UpgradeCommand.class,
            DownCommand.class,
            SimulatedHostCommand.class,
            AgentCommand.class,
            OperatorCommand.class,
            ServeCommand.class
        })
public final class LabCommand {
    public static void main(String[] args) {
        System.exit(Program.commandLine(new LabCommand()).execute(args));
    }
}
