package dev.gpunode.lab.process;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** Files that hold credentials. */
public final class PrivateFiles {
    private PrivateFiles() {}

    /** Replaces {@code file} atomically. No other user can read it at any moment. */
    public static Path write(Path file, String content) {
        try {
            var draft = Files.createTempFile(file.toAbsolutePath().getParent(), ".draft-", "");
            Files.writeString(draft, content);
            return Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot write " + file, e);
        }
    }
}
