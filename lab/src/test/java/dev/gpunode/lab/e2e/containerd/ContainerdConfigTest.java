package dev.gpunode.lab.e2e.containerd;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import dev.gpunode.agent.host.ContainerdConfigReader;
import dev.gpunode.agent.host.MountedFiles;
import dev.gpunode.core.host.ContainerdVersion;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.tools.Tools;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Compares the agent's reading of a configuration with {@code containerd config dump}, which starts no daemon. Debian's containerd
 * is always asked. -Dgpunode.containerd=PROGRAM,PROGRAM adds others. The answers in the cases are those of 1.6.20, 2.2.0 and 2.3.4.
 */
class ContainerdConfigTest {
    private static final String OTHERS = "gpunode.containerd";
    private static final String V1 = "cri";
    private static final String V2 = "'io.containerd.grpc.v1.cri'";
    private static final String V3 = "'io.containerd.cri.v1.runtime'";
    private static final String DROP_INS = "imports = ['@/d/*.toml']\n";
    private static final String REFUSED = "refused";
    private static final List<ContainerdVersion> RECORDED =
            List.of(new ContainerdVersion(1, 6, 20), new ContainerdVersion(2, 2, 0), new ContainerdVersion(2, 3, 4));

    @TempDir
    Path directory;

    /** An @ in a file stands for the test's directory. There is an answer for each recorded release. */
    record Case(String name, Map<String, String> files, String... answers) {
        @Override
        public String toString() {
            return name;
        }
    }

    static Stream<Case> imports() {
        var nvidia = "version = 2\n" + handler(V2, "nvidia");
        return Stream.of(
                new Case(
                        "an imported directory, without its backups",
                        Map.of(
                                "config.toml", "version = 2\n" + DROP_INS,
                                "d/99.toml", nvidia,
                                "d/99.toml.bak", "version = 2\n" + handler(V2, "old")),
                        "nvidia",
                        "nvidia cdi",
                        "nvidia cdi"),
                new Case(
                        "a directory that is not imported",
                        Map.of("config.toml", "version = 2\n", "conf.d/99.toml", nvidia),
                        "",
                        "cdi",
                        "cdi"),
                new Case(
                        "a later file with a section for the same plugin",
                        Map.of("config.toml", DROP_INS + nvidia, "d/1.toml", "version = 2\n" + handler(V2, "kata")),
                        "kata",
                        "kata nvidia cdi",
                        "kata nvidia cdi"),
                new Case(
                        "relative imports in a cycle, breadth first",
                        Map.of(
                                "config.toml",
                                "version = 2\nimports = ['d/a.toml', 'b.toml']\n",
                                "d/a.toml",
                                "version = 2\nimports = ['../config.toml', './c.toml']\n",
                                "b.toml",
                                "version = 2\n" + byDefault(V2, "kata") + handler(V2, "kata"),
                                "d/c.toml",
                                nvidia + byDefault(V2, "nvidia")),
                        "nvidia default=nvidia",
                        "kata nvidia default=nvidia cdi",
                        "kata nvidia default=nvidia cdi"),
                new Case(
                        "a relative pattern",
                        Map.of("config.toml", "version = 2\nimports = ['d/*.toml']\n", "d/99.toml", nvidia),
                        "",
                        "nvidia cdi",
                        "nvidia cdi"),
                new Case(
                        "a pattern in a directory's name",
                        Map.of("config.toml", "version = 2\nimports = ['@/*.d/[^a]?.toml']\n", "x.d/99.toml", nvidia),
                        "nvidia",
                        "nvidia cdi",
                        "nvidia cdi"));
    }

    static Stream<Case> spellings() {
        var nvidia = "version = 2\n" + handler(V2, "nvidia");
        return Stream.of(
                new Case("version 1", Map.of("config.toml", handler(V1, "nvidia")), "nvidia", "cdi", "nvidia cdi"),
                new Case(
                        "a section of version 2 in a file with no version",
                        Map.of("config.toml", handler(V2, "nvidia")),
                        "",
                        "cdi",
                        "nvidia cdi"),
                new Case(
                        "a section of version 2 in a file of version 3",
                        Map.of("config.toml", "version = 3\n" + handler(V2, "nvidia")),
                        "nvidia",
                        "cdi",
                        "nvidia cdi"),
                new Case(
                        "a drop-in of version 2 under version 3",
                        Map.of("config.toml", "version = 3\n" + DROP_INS + handler(V3, "kata"), "d/99.toml", nvidia),
                        "nvidia",
                        "kata cdi",
                        "kata nvidia cdi"),
                new Case(
                        "inline tables, a comment, and CDI switched off",
                        Map.of("config.toml", """
                                version = 2
                                [plugins."io.containerd.grpc.v1.cri"]
                                enable_cdi = false
                                containerd = { runtimes = { nvidia = { runtime_type = "io.containerd.runc.v2" } } }
                                # [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.kata]
                                """),
                        "nvidia",
                        "nvidia",
                        "nvidia"),
                new Case(
                        "Docker's configuration",
                        Map.of("config.toml", "disabled_plugins = ['cri']\n"),
                        "disabled",
                        "disabled",
                        "disabled"));
    }

    @ParameterizedTest
    @MethodSource({"imports", "spellings"})
    void readsAConfigurationAsEachReleaseDoes(Case example) throws IOException {
        write(example.files);
        assertThat(RECORDED.stream().map(this::agentsAnswer)).containsExactly(example.answers);
        for (var program :
                Stream.concat(Stream.of(Tools.path("containerd")), others()).toList()) {
            assertThat(agentsAnswer(releaseOf(program))).as(program).isEqualTo(answerOf(program));
        }
    }

    @Test
    @EnabledIfSystemProperty(named = OTHERS, matches = ".+")
    void agreesOnEveryMixOfVersionsAndSections() throws IOException {
        var heads = List.of("", "version = 1\n", "version = 2\n", "version = 3\n", "version = 4\n");
        var softly = new SoftAssertions();
        for (var program : others().toList()) {
            var release = releaseOf(program);
            int loaded = 0;
            for (int mix = 0; mix < 15 * 15; mix++) {
                var main = List.of(V1, V2, V3).get(mix % 3);
                var dropIn = List.of(V1, V2, V3).get(mix / 3 % 3);
                var files = Map.of(
                        "config.toml",
                        heads.get(mix / 9 % 5) + DROP_INS + byDefault(main, "kata") + handler(main, "kata"),
                        "d/99.toml",
                        heads.get(mix / 45) + "[plugins." + dropIn + "]\nenable_cdi = false\n"
                                + handler(dropIn, "nvidia"));
                write(files);
                var answer = answerOf(program);
                if (!answer.equals(REFUSED)) {
                    loaded++;
                    softly.assertThat(agentsAnswer(release))
                            .as("%s %s", release, files)
                            .isEqualTo(answer);
                }
            }
            System.out.println(release + " loaded " + loaded + " configurations");
            assertThat(loaded).isPositive();
        }
        softly.assertAll();
    }

    private static Stream<String> others() {
        return Stream.ofNullable(System.getProperty(OTHERS)).flatMap(list -> Stream.of(list.split(",")));
    }

    private static String handler(String plugin, String name) {
        return "[plugins.%s.containerd.runtimes.%s]\nruntime_type = 'io.containerd.runc.v2'\n".formatted(plugin, name);
    }

    private static String byDefault(String plugin, String name) {
        return "[plugins.%s.containerd]\ndefault_runtime_name = '%s'\n".formatted(plugin, name);
    }

    private void write(Map<String, String> files) throws IOException {
        for (var file : files.entrySet()) {
            Files.createDirectories(directory.resolve(file.getKey()).getParent());
            Files.writeString(directory.resolve(file.getKey()), file.getValue().replace("@", directory.toString()));
        }
    }

    private String agentsAnswer(ContainerdVersion release) {
        // The imports are absolute, and all lead into the test's directory.
        return new ContainerdConfigReader(new MountedFiles(directory.getRoot()))
                .read(directory.resolve("config.toml").toString())
                .readBy(release)
                .map(settings -> answer(
                        settings.handlers().keySet().stream(),
                        Objects.requireNonNullElse(settings.defaultHandler(), "runc"),
                        release.supportsCdi()
                                && Objects.requireNonNullElse(settings.cdi(), release.enablesCdiByDefault())))
                .orElse("disabled");
    }

    private String answerOf(String program) throws IOException {
        var dump = Command.of(program).attempt("--config", directory.resolve("config.toml"), "config", "dump");
        if (dump.status() != 0) {
            return REFUSED;
        }
        var tree = new TomlMapper().readTree(dump.output());
        if (tree.path("disabled_plugins").toString().contains("cri")) {
            return "disabled";
        }
        var cri = tree.at(
                "/plugins/io.containerd." + (tree.get("version").asInt() < 3 ? "grpc.v1.cri" : "cri.v1.runtime"));
        return answer(
                cri.at("/containerd/runtimes").propertyStream().map(Map.Entry::getKey),
                cri.at("/containerd/default_runtime_name").asText(),
                cri.path("enable_cdi").asBoolean());
    }

    private static String answer(Stream<String> handlers, String byDefault, boolean cdi) {
        var names = handlers.filter(name -> !name.equals("runc")).sorted().toList();
        return (String.join(" ", names)
                        + (byDefault.equals("runc") ? "" : " default=" + byDefault)
                        + (cdi ? " cdi" : ""))
                .strip();
    }

    /** The version is the third word of: containerd github.com/containerd/containerd 1.6.20 REVISION. */
    private static ContainerdVersion releaseOf(String program) {
        var words = Command.of(program).attempt("--version").output().split(" ", -1);
        return ContainerdVersion.in("containerd://" + words[2]).orElseThrow();
    }
}
