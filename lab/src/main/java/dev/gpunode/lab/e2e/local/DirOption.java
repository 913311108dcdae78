package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import java.nio.file.Path;
import picocli.CommandLine.Option;

/** The {@code --dir} that every command takes. */
final class DirOption {
    @Option(names = "--dir", required = true, paramLabel = "DIR", description = "The lab's directory.")
    private Path dir;

    LabDirectory directory() {
        if (dir.toString().isEmpty()) {
            throw new BadInputException("--dir is empty. Name the lab's directory");
        }
        return new LabDirectory(dir);
    }
}
