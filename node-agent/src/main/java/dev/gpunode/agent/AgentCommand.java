package dev.gpunode.agent;

import dev.gpunode.agent.check.CheckCommand;
import dev.gpunode.runtime.Program;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

@Command(
        name = "gpunode-agent",
        description =
                "Configures the GPUs of a node according to its policy, or shows what a policy would do to a host.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        versionProvider = Program.Version.class,
        subcommands = {RunCommand.class, CheckCommand.class})
public final class AgentCommand {
    public static void main(String[] args) {
        System.exit(Program.commandLine(new AgentCommand()).execute(args));
    }
}
