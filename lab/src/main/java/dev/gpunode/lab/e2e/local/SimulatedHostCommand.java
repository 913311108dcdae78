package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "host",
        description = "Shows a node's simulated host as JSON, reboots it, or unplugs or plugs in a card.")
public final class SimulatedHostCommand implements Runnable {
    @Spec
    private CommandSpec spec;

    @Mixin
    private DirOption dir;

    @Parameters(index = "0", paramLabel = "NODE", description = "The node's name.")
    private String node;

    @Parameters(index = "1", paramLabel = "ACTION", description = "show, reboot, detach or attach.")
    private String verb;

    @Parameters(
            index = "2",
            arity = "0..1",
            paramLabel = "ADDRESS",
            description = "For detach and attach: a GPU's PCI address, such as 0000:41:00.0.")
    private String address = "";

    @Override
    public void run() {
        var action = switch (verb) {
            case "show" -> Control.Action.HOST_SHOW;
            case "reboot" -> Control.Action.HOST_REBOOT;
            case "detach" -> Control.Action.HOST_DETACH;
            case "attach" -> Control.Action.HOST_ATTACH;
            default ->
                throw new BadInputException("A host has no action '" + verb + "'. Use show, reboot, detach or attach");
        };
        boolean needsAddress = action == Control.Action.HOST_DETACH || action == Control.Action.HOST_ATTACH;
        if (needsAddress == address.isEmpty()) {
            throw new BadInputException(
                    verb + (needsAddress ? " needs a GPU's PCI address, such as 0000:41:00.0" : " takes no address"));
        }
        var answer = Control.send(dir.directory(), action, node, address);
        if (!answer.isEmpty()) {
            spec.commandLine().getOut().println(answer);
        }
    }
}
