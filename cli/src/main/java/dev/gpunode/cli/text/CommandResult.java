package dev.gpunode.cli.text;

import java.time.Instant;

/** The result of a command. Each one is a record, and its components are the command's JSON and YAML output. */
public interface CommandResult {
    /** Appends the result as text. Ages are relative to {@code now}. */
    void describe(TextBuilder text, Instant now);

    default String render(Instant now, boolean color) {
        var text = new TextBuilder();
        describe(text, now);
        return text.render(color);
    }
}
