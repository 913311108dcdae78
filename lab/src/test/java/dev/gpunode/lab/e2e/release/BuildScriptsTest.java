package dev.gpunode.lab.e2e.release;

import static dev.gpunode.lab.e2e.tools.Tools.SOURCE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.realcluster.Command;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a machine lacks is said in one line. The PATH has only the basic tools, and the stand-ins of each test. */
class BuildScriptsTest {
    @TempDir
    Path bin;

    @BeforeEach
    void linkBasicTools() throws IOException {
        for (var tool : List.of("dirname", "grep", "sed", "readlink", "uname")) {
            Files.createSymbolicLink(
                    bin.resolve(tool),
                    Path.of(Command.of("sh", "-c", "command -v " + tool).run()));
        }
    }

    @ParameterizedTest
    @CsvSource({
        ", 3.9.9, there is no working javac. Install a JDK 17",
        "1.8.0_402, 3.9.9, the JDK is version 1.8.0_402. Install a JDK 17",
        "11.0.2, 3.9.9, the JDK is version 11.0.2. Install a JDK 17",
        "17.0.1, , mvn is not on the PATH. Install Maven 3.8",
        "25, 3.6.3, Maven is version 3.6.3. Install Maven 3.8"
    })
    void namesAMissingOrOldJdkOrMaven(String jdk, String maven, String message) throws IOException {
        if (jdk != null) {
            standIn("javac", "echo javac " + jdk + " >&2");
        }
        if (maven != null) {
            standIn("mvn", "echo Apache Maven " + maven);
        }

        assertOneLine(script("scripts/mvn.sh").with("package"), message);
    }

    @Test
    void namesAMavenRepositoryThatCannotBeReachedWithoutItsPassword() throws IOException {
        standIn("javac", "echo javac 21.0.1");
        standIn("mvn", """
                [ "$2" != --version ] || { echo Apache Maven 3.10.0; exit; }
                echo '[ERROR] Some problems were encountered while processing the POMs:'
                echo '[ERROR] Could not transfer artifact a:b:pom:1 from/to own (https://me:secret@maven.invalid/m2): failed'
                exit 1
                """);

        assertOneLine(
                script("scripts/mvn.sh").with("--quiet", "package"), "from https://maven.invalid/m2.", "settings.xml");
    }

    @Test
    void namesWhatAnImageNeeds() throws IOException {
        var check = script("image/make-image.sh").with("--check");
        assertOneLine(check, "Install Docker, Podman or Buildah");
        assertOneLine(check.setting("ENGINE", "podman"), "Install podman");
        assertOneLine(check.setting("ENGINE", "rkt"), "Set it to docker, podman or buildah");
        assertOneLine(check.setting("PLATFORM", "arm64"), "Set it to linux/amd64 or linux/arm64");
        assertOneLine(check.setting("BASE_IMAGE", "bootstrap"), "buildah and mmdebstrap");

        standIn("docker", "exit 1");
        assertOneLine(check, "docker is installed", "Start its engine");

        standIn("podman", "[ $1 = info ] || { echo Trying to pull; echo no such host >&2; exit 125; }");
        assertOneLine(
                check.setting("BASE_IMAGE", "registry.invalid/debian"),
                "podman cannot pull",
                "no such host",
                "Set BASE_IMAGE");

        standIn("docker", "[ $1 = info ]");
        assertOneLine(check, "Install the buildx plugin");
    }

    @Test
    void namesWhatAPushAndAReleaseNeed() {
        assertOneLine(script("image/push.sh").with("gpunode:1"), "name its registry");
        assertOneLine(script("image/push.sh").with(""), "name its registry");
        var check = script("scripts/release.sh").with("--check");
        assertOneLine(check.setting("IMAGE", "team/gpunode"), "Set it to REGISTRY/NAME");
        assertOneLine(check.setting("RELEASE_URL", "example.com/files"), "https address");
        assertOneLine(check, "Install Helm");
    }

    @Test
    void thePluginNamesAMissingOrOldJava(@TempDir Path home) throws IOException {
        var plugin = script("cli/src/main/bin/kubectl-gpunode");
        assertOneLine(plugin, "there is no java", "Install Java 17");

        standIn("java", "echo 'Unable to locate a Java Runtime.' >&2; exit 1");
        assertOneLine(plugin, "does not run", "Install Java 17");

        standIn("java", "echo 'openjdk version \"1.8.0_402\"' >&2");
        assertOneLine(plugin, "is Java 1.8.0_402");

        Files.move(
                bin.resolve("java"), Files.createDirectory(home.resolve("bin")).resolve("java"));
        Files.writeString(home.resolve("release"), "JAVA_VERSION=\"11.0.2\"\nJAVA_VERSION_DATE=\"2019-01-15\"\n");
        assertOneLine(plugin.setting("JAVA_HOME", home), "is Java 11.0.2");
    }

    private Command script(String path) {
        var command = Command.of(SOURCE.resolve(path)).setting("PATH", bin);
        for (var name :
                List.of("JAVA_HOME", "ENGINE", "IMAGE", "BASE_IMAGE", "BUILD_IMAGE", "PLATFORM", "RELEASE_URL")) {
            command = command.setting(name, "");
        }
        return command;
    }

    private void standIn(String name, String script) throws IOException {
        var file = Files.writeString(bin.resolve(name), "#!/bin/sh\n" + script + "\n");
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
    }

    private static void assertOneLine(Command command, String... parts) {
        var result = command.attempt();
        assertThat(result.status()).isNotZero();
        assertThat(result.output()).isEmpty();
        assertThat(result.errors()).hasLineCount(1).contains(parts);
    }
}
