package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "agent", description = "Kills, stops or starts a node's agent.")
public final class AgentCommand implements Runnable {
    @Mixin
    private DirOption dir;

    @Parameters(index = "0", paramLabel = "NODE", description = "The node's name.")
    private String node;

    @Parameters(
            index = "1",
            paramLabel = "ACTION",
            description = {
                "kill: SIGKILL, then it is restarted.",
                "stop: SIGKILL, and it stays down.",
                "start: ends a stop."
            })
    private String verb;

    @Override
    public void run() {
        var action = switch (verb) {
            case "kill" -> Control.Action.AGENT_KILL;
            case "stop" -> Control.Action.AGENT_STOP;
            case "start" -> Control.Action.AGENT_START;
            default -> throw new BadInputException("An agent has no action '" + verb + "'. Use kill, stop or start");
        };
        Control.send(dir.directory(), action, node, "");
    }
}
