package dev.gpunode.operator.uninstall;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.Program;
import java.time.Instant;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
        name = "leave",
        showDefaultValues = true,
        description =
                "Gets the cluster ready for gpunode's removal: leaves every node as its policy's onLeave says, and stops the operator and the agents. helm uninstall runs it.")
public final class LeaveCommand implements Callable<Integer> {
    @Spec
    private CommandSpec command;

    @Option(
            names = "--namespace",
            paramLabel = "NS",
            defaultValue = "gpunode-system",
            description = "Where gpunode is installed.")
    private String namespace;

    @Option(
            names = "--timeout",
            paramLabel = "DURATION",
            defaultValue = "4m",
            description = "How long to wait for the nodes.")
    private String timeout;

    @Override
    public Integer call() throws InterruptedException {
        if (!timeout.matches(Timespan.SYNTAX)) {
            throw new BadInputException("--timeout '" + timeout + "' " + Timespan.EXPECTED);
        }
        var deadline = Timespan.parse(timeout).after(Instant.now());
        var out = command.commandLine().getOut();
        try (var client = ApiClients.create("gpunode-leave")) {
            var obstacles = new Uninstall(client, namespace, deadline, out::println).run();
            obstacles.forEach(out::println);
            if (obstacles.isEmpty()) {
                return Program.OK;
            }
            out.println(
                    "gpunode is still installed, and goes on leaving its nodes. Clear what is named above and uninstall again,"
                            + " or call it off with: kubectl annotate gpunodepolicies --all "
                            + WellKnownKeys.UNINSTALLING
                            + "-");
            return Program.BLOCKED;
        }
    }
}
