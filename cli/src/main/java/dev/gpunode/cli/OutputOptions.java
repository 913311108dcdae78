package dev.gpunode.cli;

import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import java.time.Instant;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The option {@code -o}. Results go to standard output, and whatever is said about them to standard error. */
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
            defaultValue = "text",
            description = "text, json or yaml (default: text).")
    private Format format;

    Format format() {
        return format;
    }

    void print(CommandResult result) {
        switch (format) {
            case TEXT -> print(result.page(Instant.now()));
            case JSON -> write(Serializer.json(result));
            case YAML -> write(Serializer.yaml(result));
        }
    }

    /** Colour needs a terminal, and no NO_COLOR. */
    void print(TextBuilder page) {
        write(page.render(Ansi.AUTO.enabled()));
    }

    void write(String text) {
        command.commandLine().getOut().print(text);
        command.commandLine().getOut().flush();
    }

    void remark(String text) {
        command.commandLine().getErr().println(text);
        command.commandLine().getErr().flush();
    }

    /** True once the reader, such as {@code head}, has gone. */
    boolean isClosed() {
        return System.out.checkError();
    }
}
