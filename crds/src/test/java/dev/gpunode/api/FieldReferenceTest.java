package dev.gpunode.api;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class FieldReferenceTest {
    private static final List<Path> CRDS = List.of(Path.of("gpunodepolicies.yaml"), Path.of("gpunodes.yaml"));

    @Test
    void thePageIsCurrent() throws IOException {
        assertThat(Files.readString(Path.of("../docs/reference/fields.md")))
                .withFailMessage("docs/reference/fields.md is stale. Run 'make crds' and commit the result.")
                .isEqualTo(FieldReference.of(CRDS));
    }

    @Test
    void everyFieldHasAMeaningAndEveryLinkAHeading() throws IOException {
        var page = FieldReference.of(CRDS);
        var headings = page.lines()
                .filter(line -> line.startsWith("### "))
                .map(line -> line.substring(4).replace(".", "").toLowerCase(Locale.ROOT))
                .toList();
        var links = Pattern.compile("\\(#(\\w+)\\)").matcher(page).results().map(link -> link.group(1));

        assertThat(page.lines()).noneMatch(row -> row.endsWith("|  |"));
        assertThat(links).hasSameElementsAs(headings);
        assertThat(page).contains("| `maxFailures` | integer | `1` |", "| `nodeSelector` | [object](#");
    }
}
