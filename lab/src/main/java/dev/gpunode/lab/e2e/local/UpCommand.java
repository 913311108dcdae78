package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.programs.ProgramFinder;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** Starts a {@link ServeCommand} in a session of its own, and relays what it says until the lab is ready. */
@Command(name = "up", description = "Starts a lab in the background, and returns when every node is ready.")
public final class UpCommand implements Callable<Integer> {
    @Spec
    private CommandSpec spec;

    @Mixin
    private DirOption dir;

    @Mixin
    private StartOptions start;

    @Override
    public Integer call() throws IOException, InterruptedException {
        var directory = dir.directory();
        var arguments = start.checkedArguments();
        var command = new ArrayList<>(
                List.of("setsid", Distribution.own().program("gpunode-lab"), "serve", "--dir=" + directory.path()));
        command.addAll(arguments);
        // Its standard streams are pipes to this process, so it keeps none of the caller's streams open.
        awaitReady(new ProcessBuilder(command).redirectErrorStream(true).start(), directory);

        var err = spec.commandLine().getErr();
        new ProgramFinder(System.getenv(), err::println)
                .kubectlOffPath()
                .ifPresent(kubectl -> err.println("kubectl is at " + kubectl));
        spec.commandLine()
                .getOut()
                .println("export KUBECONFIG=" + quoted(directory.kubeconfig().toString()));
        return Program.OK;
    }

    private void awaitReady(Process server, LabDirectory directory) throws IOException, InterruptedException {
        var said = server.inputReader(StandardCharsets.UTF_8);
        for (var line = said.readLine(); line != null; line = said.readLine()) {
            if (line.equals(ServeCommand.READY)) {
                return;
            }
            if (line.startsWith(ServeCommand.FAILED)) {
                var message = line.substring(ServeCommand.FAILED.length());
                throw server.waitFor() == Program.BAD_INPUT
                        ? new BadInputException(message)
                        : new IllegalStateException(message);
            }
            spec.commandLine().getErr().println(line);
        }
        throw new IllegalStateException("The lab's background process ended with status %d before it was ready; see %s"
                .formatted(server.waitFor(), directory.logs()));
    }

    private static String quoted(String word) {
        return word.matches("[\\w./-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
    }
}
