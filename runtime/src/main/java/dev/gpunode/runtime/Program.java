package dev.gpunode.runtime;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.logs.LogSettings;
import java.util.Objects;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;

/** Runs a picocli command with gpunode's exit statuses. A failure is one line on standard error. */
public final class Program {
    public static final int OK = 0;
    public static final int FAILED = 1;
    public static final int BAD_INPUT = 2;
    public static final int BLOCKED = 3;

    private Program() {}

    public static CommandLine commandLine(Object command) {
        return new CommandLine(command)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExpandAtFiles(false)
                .setExecutionStrategy(Program::run)
                .setParameterExceptionHandler((problem, args) -> {
                    var line = problem.getCommandLine();
                    var help = line.getCommandSpec().qualifiedName() + " --help";
                    return complain(line, problem.getMessage() + " (see '" + help + "')", BAD_INPUT);
                })
                .setExecutionExceptionHandler((problem, line, parsed) -> {
                    LoggerFactory.getLogger(Program.class).debug("Failed", problem);
                    return complain(line, describe(problem), problem instanceof BadInputException ? BAD_INPUT : FAILED);
                });
    }

    /** Returns the exception's message, followed by its root cause if that adds information. */
    public static String describe(Throwable problem) {
        var root = problem;
        while (root.getCause() != null) {
            root = root.getCause();
        }
        var message = Objects.requireNonNullElse(problem.getMessage(), problem.toString());
        var cause =
                Objects.requireNonNullElse(root.getMessage(), root.getClass().getSimpleName());
        return message.contains(cause) ? message : message + " (" + cause + ")";
    }

    public static String version() {
        return Objects.requireNonNullElse(Program.class.getPackage().getImplementationVersion(), "development");
    }

    private static int run(CommandLine.ParseResult parsed) {
        try {
            LogSettings.of(System.getenv()).requireValid();
        } catch (BadInputException e) {
            return complain(parsed.commandSpec().commandLine(), describe(e), BAD_INPUT);
        }
        return new CommandLine.RunLast().execute(parsed);
    }

    private static int complain(CommandLine line, String message, int status) {
        if (LogSettings.of(System.getenv()).isJson()) {
            // This logger is outside dev.gpunode, so GPUNODE_LOG_LEVEL cannot silence it.
            LoggerFactory.getLogger(line.getCommandSpec().root().name()).error("{}", message);
            return status;
        }
        line.getErr().println(line.getCommandSpec().root().name() + ": " + message.replaceAll("\\s*\\R\\s*", " "));
        line.getErr().flush();
        return status;
    }

    /** Answers {@code --version}. */
    public static final class Version implements CommandLine.IVersionProvider {
        @Override
        public String[] getVersion() {
            return new String[] {"${ROOT-COMMAND-NAME} " + version()};
        }
    }
}
