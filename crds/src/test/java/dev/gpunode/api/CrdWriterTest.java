package dev.gpunode.api;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CrdWriterTest {
    @TempDir
    static Path generated;

    @BeforeAll
    static void generate() throws IOException {
        CrdWriter.main(new String[] {generated.toString()});
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpunodepolicies", "gpunodes"})
    void theCheckedInCopiesAreCurrent(String plural) throws IOException {
        for (var directory : new String[] {"../crds/", "../helm/gpunode/files/crds/"}) {
            var copy = Path.of(directory + plural + ".yaml");
            assertThat(Files.readString(copy))
                    .withFailMessage("%s is stale. Run 'make crds' and commit the result.", copy)
                    .isEqualTo(Files.readString(generated.resolve(plural + ".gpunode.dev-v1.yml")));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpunodepolicies", "gpunodes"})
    void theProductReadsTheCheckedInCopy(String plural) throws IOException {
        try (var resource = Reason.class.getResourceAsStream("/META-INF/fabric8/" + plural + ".gpunode.dev-v1.yml")) {
            assertThat(resource).hasBinaryContent(Files.readAllBytes(Path.of(plural + ".yaml")));
        }
    }
}
