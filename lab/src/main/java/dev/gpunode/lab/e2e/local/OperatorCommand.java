package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "operator", description = "Kills the operator.")
public final class OperatorCommand implements Runnable {
    @Mixin
    private DirOption dir;

    @Parameters(paramLabel = "ACTION", description = "kill: SIGKILL, then it is restarted.")
    private String verb;

    @Override
    public void run() {
        if (!verb.equals("kill")) {
            throw new BadInputException("The operator has no action '" + verb + "'. Use kill");
        }
        Control.send(dir.directory(), Control.Action.OPERATOR_KILL, "", "");
    }
}
