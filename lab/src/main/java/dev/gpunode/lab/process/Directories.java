package dev.gpunode.lab.process;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;

/** Removal of directories that hold FIFOs and links. Commons IO opens each file that it deletes, and blocks on a FIFO. */
public final class Directories {
    private Directories() {}

    /** Removes {@code path} and all under it, if it exists. Opens no file and follows no link. */
    public static void delete(Path path) throws IOException {
        if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
            try (var entries = Files.newDirectoryStream(path)) {
                for (var entry : entries) {
                    delete(entry);
                }
            }
        }
        Files.deleteIfExists(path);
    }
}
