package dev.gpunode.lab.e2e.realcluster;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** Helm reads only files inside the chart, so the chart holds a copy of the CRDs. */
class ChartCrdsTest {
    @Test
    void theChartHoldsTheGeneratedCrds() throws IOException {
        var generated = yamlFiles(Path.of("../crds"));

        assertThat(generated).isNotEmpty();
        assertThat(yamlFiles(Path.of("../helm/gpunode/files/crds")))
                .withFailMessage("The chart's CRDs are stale. Run 'make crds' and commit the result.")
                .isEqualTo(generated);
    }

    private static Map<String, String> yamlFiles(Path directory) throws IOException {
        var texts = new TreeMap<String, String>();
        try (var files = Files.newDirectoryStream(directory, "*.yaml")) {
            for (var file : files) {
                texts.put(file.getFileName().toString(), Files.readString(file));
            }
        }
        return texts;
    }
}
