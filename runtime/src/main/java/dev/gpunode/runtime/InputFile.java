package dev.gpunode.runtime;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.JsonDocuments;
import dev.gpunode.core.input.PlainText;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.input.YamlDocuments;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Stream;

/** Reads a file that a user names. Every error is one line that starts with the name of the file. */
public final class InputFile {
    private InputFile() {}

    /** Reads a file that contains exactly one policy. */
    public static GpuNodePolicy readPolicy(Path file) {
        return read(file, 1, PolicyFile::onlyPolicyIn);
    }

    /** Passes the file's objects to the parser. A file named *.json is JSON, any other is YAML, and "-" is standard input. */
    public static <T> T read(Path file, int maxMebibytes, Function<List<JsonNode>, T> parser) {
        int maxBytes = maxMebibytes << 20;
        boolean standardInput = file.toString().equals("-");
        var name = standardInput ? "standard input" : file.toString();
        try (var in = standardInput ? System.in : Files.newInputStream(file)) {
            var bytes = in.readNBytes(maxBytes + 1);
            if (bytes.length > maxBytes) {
                throw new BadInputException("larger than " + maxMebibytes + " MiB; check that it is the right file");
            }
            var text = PlainText.of(bytes);
            boolean json = name.toLowerCase(Locale.ROOT).endsWith(".json");
            return parser.apply(YamlDocuments.objectsIn(json ? JsonDocuments.parse(text) : YamlDocuments.parse(text)));
        } catch (NoSuchFileException e) {
            throw new BadInputException(name + ": no such file; give a YAML or JSON file, or - for standard input");
        } catch (IOException e) {
            throw unreadable(name, e);
        } catch (BadInputException e) {
            throw new BadInputException(name + ": " + e.getMessage());
        }
    }

    /** Replaces each directory with the YAML and JSON files directly in it, as {@code kubectl -f} does. */
    public static List<Path> expand(List<Path> paths) {
        var files = paths.stream().flatMap(path -> Files.isDirectory(path) ? filesIn(path).stream() : Stream.of(path));
        return files.distinct().toList();
    }

    private static List<Path> filesIn(Path directory) {
        try (var entries = Files.list(directory)) {
            var files = entries.filter(file -> file.toString().matches(".*\\.(ya?ml|json)"))
                    .sorted()
                    .toList();
            if (files.isEmpty()) {
                throw new BadInputException(directory + ": has no .yaml, .yml or .json file");
            }
            return files;
        } catch (IOException e) {
            throw unreadable(directory.toString(), e);
        }
    }

    private static BadInputException unreadable(String name, IOException e) {
        var cause = e instanceof AccessDeniedException ? "permission denied" : e.getMessage();
        return new BadInputException(name + ": cannot be read (" + cause + ")");
    }
}
