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
                "Prepares the cluster for the removal of gpunode. It releases every node as its policy's onLeave specifies, and stops the operator and the agents. helm uninstall runs this command.")
public final class LeaveCommand implements Callable<Integer> {
    @Spec
    private CommandSpec command;

    @Option(names = "--namespace", paramLabel = "NS", description = "The namespace in which gpunode is installed.")
    private String namespace = "gpunode-system";

    @Option(names = "--timeout", paramLabel = "DURATION", description = "How long to wait for the nodes.")
    private String timeout = "4m";

    @Override
    public Integer call() throws InterruptedException {
        if (!timeout.matches(Timespan.SYNTAX)) {
            throw new BadInputException("--timeout '" + timeout + "' " + Timespan.EXPECTED);
        }
        var deadline = Timespan.parse(timeout).after(Instant.now());
        var out = command.commandLine().getOut();
        try (var client = ApiClients.create("gpunode-leave");
                var lease = new LeaseHold(client, namespace, LeaseHold.OPERATOR_LEASE_DURATION)) {
            var blockers = new Uninstall(client, namespace, deadline, out::println).run(lease);
            if (blockers.isEmpty()) {
                return Program.OK;
            }
            blockers.forEach(out::println);
            out.println("""
                    gpunode is still installed, and continues to release its nodes. Fix the problems above and \
                    uninstall again, or cancel with: kubectl annotate gpunodepolicies --all %s-""".formatted(WellKnownKeys.UNINSTALLING));
            return Program.BLOCKED;
        }
    }
}
