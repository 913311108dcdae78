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

/** A file that a user names. Whatever is wrong with it is said in one line, which begins with that name. */
public final class InputFile {
    private InputFile() {}

    /** Reads a file that holds exactly one policy. */
    public static GpuNodePolicy readPolicy(Path file) {
        return read(file, 1, PolicyFile::onlyPolicyIn);
    }

    /**
     * Hands the file's objects to the parser. A file named *.json is read as JSON, and any other as YAML. The name "-"
     * means standard input.
     */
    public static <T> T read(Path file, int mostMebibytes, Function<List<JsonNode>, T> parser) {
        int largest = mostMebibytes << 20;
        var name = file.toString().equals("-") ? "standard input" : file.toString();
        try (var in = file.toString().equals("-") ? System.in : Files.newInputStream(file)) {
            var bytes = in.readNBytes(largest + 1);
            if (bytes.length > largest) {
                throw new BadInputException("larger than " + mostMebibytes + " MiB, which no such file is");
            }
            var text = PlainText.of(bytes);
            var documents = name.toLowerCase(Locale.ROOT).endsWith(".json")
                    ? JsonDocuments.parse(text)
                    : YamlDocuments.parse(text);
            return parser.apply(YamlDocuments.objectsIn(documents));
        } catch (NoSuchFileException e) {
            throw new BadInputException(name + ": no such file; name one in YAML or JSON, or - for standard input");
        } catch (IOException e) {
            throw new BadInputException(name + ": cannot be read ("
                    + (e instanceof AccessDeniedException ? "permission denied" : e.getMessage()) + ")");
        } catch (BadInputException e) {
            throw new BadInputException(name + ": " + e.getMessage());
        }
    }
}
