package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.Fuzz;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MountedFilesTest {
    private final Random random = new Random(1);

    @Test
    void aSysfsNumberIsReadInBothBasesOrRefused() {
        var files = new MountedFiles(Path.of("/nonexistent"));
        random.ints(2000, 0, Integer.MAX_VALUE)
                .forEach(number -> assertThat(List.of(
                                files.number("sys/a", "" + number), files.number("sys/a", "0x%06x".formatted(number))))
                        .containsOnly(number));
        Fuzz.on("0x10de", text -> files.number("sys/a", text), UncheckedIOException.class);
    }

    @Test
    void aFileIsReadLineByLineAndRefusedWhenItHasNoEnd(@TempDir Path root) throws IOException {
        var files = new MountedFiles(root);
        var lines = random.ints(500, 0, 9000).mapToObj("x"::repeat).toList();
        Files.writeString(root.resolve("lines"), String.join("\n", lines) + "y");
        assertThat(String.join("\n", files.lines("lines", line -> true).orElseThrow()))
                .isEqualTo(String.join("\n", lines) + "y");

        Files.write(root.resolve("huge"), new byte[(4 << 20) + 1]);
        assertThatThrownBy(() -> files.text("huge")).hasMessageContainingAll("huge", "longer than 4 MiB");
        assertThatThrownBy(() -> files.lines("huge", line -> true))
                .hasMessageContaining("one of its lines is longer than 4 MiB");

        Files.createSymbolicLink(Files.createDirectory(root.resolve("proc")).resolve("endless"), Path.of("/dev/zero"));
        assertThatThrownBy(() -> files.lines("proc/endless", line -> true))
                .hasMessageContaining("one of its lines is longer than 4 MiB");

        Files.writeString(root.resolve("long"), ("x".repeat(4 << 20) + "\n").repeat(3) + "last");
        assertThat(files.lines("long", "last"::equals)).contains(List.of("last"));
    }

    @Test
    void aLineThatIsNotUtf8HidesNoOtherLine(@TempDir Path root) throws IOException {
        var file = Files.write(root.resolve("maps"), "/caf\u00e9\n".getBytes(StandardCharsets.ISO_8859_1));
        Files.writeString(file, "/caf\u00e9\n/dev/nvidia0\n", StandardOpenOption.APPEND);

        assertThat(new MountedFiles(root).lines("maps", line -> true))
                .contains(List.of("/caf\ufffd", "/caf\u00e9", "/dev/nvidia0"));
    }
}
