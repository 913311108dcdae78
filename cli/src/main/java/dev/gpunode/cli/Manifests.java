package dev.gpunode.cli;

import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The files that {@code -f} names. As with kubectl, a directory stands for the YAML and JSON files directly in it. */
final class Manifests {
    private Manifests() {}

    static List<Path> expand(List<Path> named) {
        return named.stream()
                .flatMap(path -> Files.isDirectory(path) ? within(path).stream() : Stream.of(path))
                .distinct()
                .toList();
    }

    private static List<Path> within(Path directory) {
        try (var entries = Files.list(directory)) {
            var files = entries.filter(file -> file.toString().matches(".*\\.(ya?ml|json)"))
                    .sorted()
                    .toList();
            if (files.isEmpty()) {
                throw new BadInputException(directory + ": has no .yaml, .yml or .json file");
            }
            return files;
        } catch (IOException e) {
            throw new BadInputException(
                    directory + ": cannot be listed (" + e.getClass().getSimpleName() + ")");
        }
    }
}
