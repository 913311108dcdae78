package dev.gpunode.cli.text;

import java.time.Instant;

/** What a command found. It is a record, whose components are also the command's JSON and YAML. */
public interface CommandResult {
    TextBuilder page(Instant now);
}
