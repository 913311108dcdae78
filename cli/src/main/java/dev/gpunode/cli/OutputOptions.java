package dev.gpunode.cli;

import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.Serializer;
import java.time.Instant;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The option {@code -o}. Results go to standard output, and messages about them go to standard error. */
final class OutputOptions {
    enum Format {
        TEXT,
        JSON,
        YAML
    }

    @Spec(Spec.Target.MIXEE)
    private CommandSpec command;

    @Option(
            names = {"-o", "--output"},
            paramLabel = "FORMAT",
            description = "text (the default), json or yaml.")
    private Format format = Format.TEXT;

    Format format() {
        return format;
    }

    /** Uses color only on a terminal, and only if NO_COLOR is not set. */
    void print(CommandResult result) {
        write(
                switch (format) {
                    case TEXT -> result.render(Instant.now(), Ansi.AUTO.enabled());
                    case JSON -> Serializer.json(result);
                    case YAML -> Serializer.yaml(result);
                });
    }

    void write(String text) {
        command.commandLine().getOut().append(text).flush();
    }

    void log(String message) {
        command.commandLine().getErr().append(message).append('\n').flush();
    }
}
