package dev.gpunode.operator;

import dev.gpunode.operator.uninstall.LeaveCommand;
import dev.gpunode.runtime.Program;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

@Command(
        name = "gpunode-operator",
        description = "Configures the GPU nodes of a cluster as their GpuNodePolicy specifies.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        versionProvider = Program.Version.class,
        subcommands = {RunCommand.class, LeaveCommand.class})
public final class OperatorCommand {
    public static void main(String[] args) {
        System.exit(Program.commandLine(new OperatorCommand()).execute(args));
    }
}
