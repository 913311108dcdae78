package dev.gpunode.runtime;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class InputFileTest {
    private static final String YAML = "word: caf\u00e9\ufeff/x\nnumbers: [1, 550.120]\nblock: |\n  one  \n  two\t\n";
    private static final String JSON =
            "{\n\t\"word\":\t\"caf\u00e9\ufeff\\/x\",\n\t\"numbers\": [\n\t\t1, 550.120\n\t],\n"
                    + "\t\"block\": \"one  \\ntwo\\t\\n\"\n}\n";

    @TempDir
    Path directory;

    private List<JsonNode> read(String name, byte[] bytes) throws IOException {
        return InputFile.read(Files.write(directory.resolve(name), bytes), 1, objects -> objects);
    }

    @Test
    void noValueChangesHoweverTheFileWasSaved() throws IOException {
        var clean = read("a.yaml", YAML.getBytes(UTF_8));
        assertThat(clean)
                .hasToString(
                        "[{\"word\":\"caf\u00e9\ufeff/x\",\"numbers\":[1,550.120],\"block\":\"one  \\ntwo\\t\\n\"}]");

        for (var charset : List.of(UTF_8, UTF_16LE, UTF_16BE)) {
            for (var file : List.of(List.of("a.yaml", YAML), List.of("a.json", JSON))) {
                var saved = ("\ufeff" + file.get(1).replace("\n", "\r\n")).getBytes(charset);
                assertThat(read(file.get(0), saved)).isEqualTo(clean).hasToString(clean.toString());
            }
        }
    }

    static Stream<Arguments> badFiles() {
        var far = "# comment\r\n".repeat(2000) + "a: caf\u00e9\n";
        var wide = "\ufeffa: b\nc: d".getBytes(UTF_16LE);
        return Stream.of(
                arguments("a.yaml", far.getBytes(ISO_8859_1), "line 2001, column 7: the byte 0xE9 is not valid UTF-8"),
                arguments("a.json", "\"\u00e9".getBytes(ISO_8859_1), "line 1, column 2: the byte 0xE9"),
                arguments("a.yaml", Arrays.copyOf(wide, wide.length - 1), "line 2, column 4: the byte 0x64"),
                arguments("a.yaml", "a: b\n".getBytes(UTF_16LE), "line 1, column 2: the character U+0000"),
                arguments("a.yaml", (far + "\u001b").getBytes(UTF_8), "line 2002, column 1: the character U+001B"),
                arguments("a.yaml", "a: b\n---\n\ufeffc: d".getBytes(UTF_8), "line 3 begins with a byte order mark"),
                arguments("a.yaml", "a:\n\u00a0\u00a0b: c".getBytes(UTF_8), "line 2 is not indented with spaces"),
                arguments("a.yaml", JSON.getBytes(UTF_8), "line 2 is not valid YAML: a tab"),
                arguments("a.yaml", "a: !!binary YQ==".getBytes(UTF_8), "a value has a tag"),
                arguments("a.json", "{\"a\": 1,\n\"a\": 2}".getBytes(UTF_8), "line 2, column 4 is not valid JSON"),
                arguments("a.json", "{\"a\": [1".getBytes(UTF_8), "line 1, column 9 is not valid JSON"));
    }

    @ParameterizedTest(name = "{2}")
    @MethodSource("badFiles")
    void aBadFileGetsOneLineWithItsNameAndThePosition(String name, byte[] bytes, String message) {
        assertThatThrownBy(() -> read(name, bytes))
                .isInstanceOf(BadInputException.class)
                .hasMessageStartingWith(directory.resolve(name) + ": " + message)
                .hasMessageNotContaining("\n");
    }

    @Test
    void aDirectoryStandsForItsYamlAndJsonFiles() throws IOException {
        assertThatThrownBy(() -> InputFile.expand(List.of(directory))).hasMessageContaining("has no .yaml");
        for (var name : List.of("b.yml", "a.json", "notes.txt")) {
            Files.createFile(directory.resolve(name));
        }

        assertThat(InputFile.expand(List.of(directory, directory.resolve("a.json"))))
                .containsExactly(directory.resolve("a.json"), directory.resolve("b.yml"));
    }

    @Test
    void aMissingOrHugeFileIsRejectedByName() {
        assertThatThrownBy(() -> InputFile.readPolicy(directory.resolve("a.yaml")))
                .hasMessageContaining("a.yaml: no such file");
        assertThatThrownBy(() -> read("a.yaml", new byte[(1 << 20) + 1]))
                .hasMessageContaining("a.yaml: larger than 1 MiB");
    }
}
