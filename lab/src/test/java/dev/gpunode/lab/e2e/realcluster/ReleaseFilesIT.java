package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.SOURCE;
import static dev.gpunode.lab.e2e.realcluster.ReleaseFiles.VERSION;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What {@code make release} writes, with no cluster. */
@Tag("cluster")
class ReleaseFilesIT {
    private static ReleaseFiles files;

    @BeforeAll
    static void download(@TempDir Path dir) {
        files = ReleaseFiles.copiedTo(dir.resolve("a download"));
    }

    @Test
    void everyFileHasAChecksum() throws IOException {
        assertThat(Files.readAllLines(files.directory().resolve("SHA256SUMS")))
                .extracting(line -> line.substring(line.lastIndexOf(' ') + 1))
                .containsExactlyElementsOf(names(SOURCE.resolve("target/release"), "").stream()
                        .filter(name -> !name.equals("SHA256SUMS"))
                        .toList());
    }

    @Test
    void thePluginRunsThroughLinksFromAnyDirectoryAndHoldsNeitherServer(@TempDir Path dir) throws IOException {
        var launcher = files.pluginHome().resolve("bin/kubectl-gpunode");
        Files.createSymbolicLink(dir.resolve("first"), dir.relativize(launcher));
        var link = Files.createSymbolicLink(dir.resolve("second"), dir.resolve("first"));

        assertThat(Command.of("env", "--chdir=/", link).run("--version")).endsWith(" " + VERSION);
        assertThat(Command.of("tar", "-tzf", files.pluginArchive()).run())
                .contains("gpunode-cli.jar", "LICENSE", "NOTICE")
                .doesNotContain("gpunode-agent", "gpunode-operator", "gpunode-lab", "operator-framework");
    }

    @Test
    void theKrewManifestNamesTheArchiveAndItsLauncher() throws IOException {
        var spec = new YAMLMapper()
                .readTree(files.directory().resolve("gpunode.yaml").toFile())
                .get("spec");
        var platform = spec.at("/platforms/0");

        assertThat(spec.get("version").asText()).isEqualTo("v" + VERSION);
        assertThat(Files.readAllLines(files.directory().resolve("SHA256SUMS")))
                .contains(platform.get("sha256").asText() + "  "
                        + platform.get("uri").asText());
        assertThat(files.directory()
                        .resolve(platform.at("/files/0/from")
                                .asText()
                                .replace("*", platform.get("bin").asText())))
                .isExecutable();
    }

    @Test
    void theSbomListsEveryLibraryOfTheImageAndThePlugin() throws IOException {
        var sbom = new ObjectMapper()
                .readTree(files.directory()
                        .resolve("gpunode-" + VERSION + ".cdx.json")
                        .toFile());
        var listed =
                sbom.get("components").valueStream().map(ReleaseFilesIT::jarOf).toList();

        assertThat(sbom.get("bomFormat").asText()).isEqualTo("CycloneDX");
        assertThat(sbom.at("/metadata/component/version").asText()).isEqualTo(VERSION);
        assertThat(listed)
                .containsAll(names(SOURCE.resolve("target/image/rootfs/opt/gpunode/lib"), ".jar"))
                .containsAll(names(files.pluginHome().resolve("cli"), ".jar"))
                .noneMatch(jar -> jar.matches("(gpunode-lab|junit|bcpkix).*"));
    }

    @Test
    @Tag("long")
    void anotherBuildOfTheSameSourcesGivesTheSameBytes(@TempDir Path copy) throws IOException {
        Command.of("sh", "-ec", """
                umask 077
                git -C "$1" ls-files -z --cached --others --exclude-standard | tar -c -C "$1" --null -T - |
                    tar -xm --no-same-permissions -C "$2"
                env -u IMAGE -u MAKEFLAGS TZ=Asia/Tokyo make -C "$2" release
                """).run("build", SOURCE, copy);

        assertThat(copy.resolve("target/release/SHA256SUMS"))
                .hasSameTextualContentAs(files.directory().resolve("SHA256SUMS"));
        for (var jar : names(SOURCE.resolve("target/dist/lib"), ".jar")) {
            assertThat(copy.resolve("target/dist/lib").resolve(jar))
                    .hasSameBinaryContentAs(SOURCE.resolve("target/dist/lib").resolve(jar));
        }
    }

    /** The jar of a program has no version in its name. */
    private static String jarOf(JsonNode component) {
        var name = component.get("name").asText();
        return name
                + (name.matches("gpunode-(agent|operator|cli)")
                        ? ""
                        : "-" + component.get("version").asText()) + ".jar";
    }

    private static List<String> names(Path directory, String suffix) throws IOException {
        try (var entries = Files.list(directory)) {
            var names = entries.map(entry -> entry.getFileName().toString())
                    .filter(name -> name.endsWith(suffix))
                    .sorted()
                    .toList();
            assertThat(names).isNotEmpty();
            return names;
        }
    }
}
