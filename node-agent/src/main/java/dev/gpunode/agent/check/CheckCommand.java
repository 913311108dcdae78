package dev.gpunode.agent.check;

import dev.gpunode.agent.host.ChildWriter;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.PciIdDatabase;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.runtime.InputFile;
import dev.gpunode.runtime.Program;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
        name = "check",
        description =
                "Show what a policy would do to this host, ignoring its nodeSelector. It needs no cluster and changes nothing.",
        exitCodeListHeading = "Exit status:%n",
        exitCodeList = {"0:the host can take the policy", "1:the host could not be read", "2:bad input", "3:blocked"})
public final class CheckCommand implements Callable<Integer> {
    enum Format {
        TEXT,
        JSON
    }

    @Spec
    private CommandSpec command;

    @Option(
            names = "--policy",
            required = true,
            paramLabel = "FILE",
            description = "A GpuNodePolicy, or - for standard input.")
    private Path policy;

    @Option(
            names = "--host-root",
            paramLabel = "DIR",
            defaultValue = "/",
            description = "The host's root, or a copy of it (default: /).")
    private Path hostRoot;

    @Option(
            names = {"-o", "--output"},
            paramLabel = "FORMAT",
            defaultValue = "text",
            description = "text or json (default: text).")
    private Format format;

    @Override
    public Integer call() {
        var read = InputFile.readPolicy(policy);
        var assignment = Assignment.of(read.name(), read.getSpec());
        var result = check(assignment, HostFiles.at(hostRoot)).with(PciIdDatabase.find(System.getenv()));
        var line = command.commandLine();
        line.getOut().println(format == Format.JSON ? result.json() : result.text());
        result.notes().forEach(note -> line.getErr().println("Note: " + note));
        return result.blockers().isEmpty() ? Program.OK : Program.BLOCKED;
    }

    private static CheckResult check(Assignment assignment, HostFiles files) {
        var reader = new HostReader(files);
        var paths = assignment.software().hostPaths();
        var host = reader.read(paths);
        var checkpoint = reader.checkpoint();
        if (checkpoint instanceof Stored.Unreadable<AgentCheckpoint> bad) {
            var problem = "The file /" + AgentCheckpoint.PATH + " " + bad.problem();
            return CheckResult.blocked(
                    host, Reason.JOURNAL_UNREADABLE, problem + ". Use the release that wrote it, or move it away.");
        }
        if (!host.unloadingModules().isEmpty()) {
            var problem = "Kernel module " + Messages.some(host.unloadingModules()) + " is stuck unloading";
            return CheckResult.blocked(host, Reason.REBOOT_REQUIRED, problem + " on this host. Reboot it.");
        }
        var write = ChildWriter.oldestTicket(files).orElse(null);
        if (write != null) {
            var problem = "An agent began to " + write.what() + " at " + write.since();
            return CheckResult.blocked(host, Reason.TRANSITIONING, problem + ". Check again when it has finished.");
        }
        var past = checkpoint.readable().map(known -> known.past(host)).orElse(LastAppliedState.NONE);
        return CheckResult.of(assignment, host, reader.inspect(host, paths), past);
    }
}
