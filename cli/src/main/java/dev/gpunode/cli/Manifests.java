package dev.gpunode.cli;

import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The files that {@code -f} names. As with kubectl, a folder stands for the YAML and JSON files directly in it. */
final class Manifests {
    private Manifests() {}

    static List<Path> expand(List<Path> named) {
        return named.stream()
                .flatMap(path -> Files.isDirectory(path) ? within(path).stream() : Stream.of(path))
                .distinct()
                .toList();
    }

    private static List<Path> within(Path folder) {
        try (var entries = Files.list(folder)) {
            var files = entries.filter(file -> file.toString().matches(".*\\.(ya?ml|json)"))
                    .sorted()
                    .toList();
            if (files.isEmpty()) {
                throw new BadInputException(folder + ": has no .yaml, .yml or .json file");
            }
            return files;
        } catch (IOException e) {
            throw new BadInputException(
                    folder + ": cannot be listed (" + e.getClass().getSimpleName() + ")");
        }
    }
}
