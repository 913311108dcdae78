package dev.gpunode.lab.e2e.local;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.LabCommand;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the commands decide before any process starts. */
class LabCommandTest {
    @TempDir
    Path parent;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            up --dir DIR                                        | --node
            up --dir= --node a=clean                            | --dir is empty
            up --dir DIR --node a                               | NAME=PRESET
            up --dir DIR --node a=dirty                         | clean, host-driver
            up --dir DIR --node GPU_1=clean                     | is not a node name
            up --dir DIR --node ../a=clean                      | is not a node name
            up --dir DIR --node a=clean a=host-driver           | given twice
            up --dir DIR --node a=clean --node a=clean          | given twice
            up --dir DIR --node a=clean --step-delay 2          | a duration such as
            up --dir DIR --node a=clean --step-delay=-1s        | a duration such as
            up --dir DIR --node a=clean --dist DIR              | has no bin/gpunode-operator
            up --dir DIR --node a=clean --feature-gates DRA     | NAME=true or NAME=false
            upgrade --dir DIR                                   | no lab in
            down --dir DIR                                      | no lab in
            host --dir DIR a show                               | no lab in
            host --dir DIR a explode                            | show, reboot, detach, attach, xid or service
            host --dir DIR a xid 0000:41:00.0                   | needs the number of an Xid
            host --dir DIR a xid 0000:41:00.0 ecc               | not 'ecc'
            host --dir DIR a xid 0000:41:00.0 0                 | from 1 to 999
            host --dir DIR a xid 0000:41:00.0 48 --until later  | reset, reboot or service
            host --dir DIR a detach 0000:41:00.0 48             | neither a code nor --until
            host --dir DIR a detach                             | needs a GPU
            host --dir DIR a reboot now                         | takes no address
            agent --dir DIR a pause                             | kill, stop or start
            operator --dir DIR stop                             | Use kill
            """)
    void badInputIsOneLineAndCreatesNothing(String arguments, String complaint) {
        var err = new StringWriter();
        var words = Stream.of(arguments.split(" "))
                .map(word -> word.replace("DIR", parent.resolve("lab").toString()))
                .toArray(String[]::new);

        int status = Program.commandLine(new LabCommand())
                .setErr(new PrintWriter(err))
                .execute(words);

        assertThat(status).isEqualTo(Program.BAD_INPUT);
        assertThat(err.toString()).hasLineCount(1).startsWith("gpunode-lab: ").contains(complaint);
        assertThat(parent).isEmptyDirectory();
    }

    @ParameterizedTest
    @CsvSource({"0, 0", "2s, 2000", "500ms, 500", "0.25s, 250", "1m30s, 90000"})
    void readsDurations(String text, long millis) {
        assertThat(StartOptions.duration(text)).isEqualTo(Duration.ofMillis(millis));
    }

    @Test
    void leavesADirectoryWithOtherFilesAlone() throws IOException {
        var theirs = Files.writeString(parent.resolve("kubeconfig"), "production");

        assertThatThrownBy(() -> new LabDirectory(parent).claim())
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining("not a lab's, such as kubeconfig");

        assertThat(parent.toFile().list()).containsExactly("kubeconfig");
        assertThat(theirs).hasContent("production");
    }

    @Test
    void reusesADirectoryOnlyOnceItsLabHasEndedAndKeepsWhatTheUserAdded() throws IOException {
        var directory = new LabDirectory(parent);
        var first = directory.claim();
        var oldLog = Files.writeString(directory.logs().resolve("operator.log"), "old");
        var policy = Files.writeString(parent.resolve("policy.yaml"), "mine");

        assertThatThrownBy(directory::claim).hasMessageContaining("A lab is running");
        assertThat(oldLog).exists();

        first.close();
        directory.claim().close();
        assertThat(oldLog).doesNotExist();
        assertThat(policy).hasContent("mine");
    }

    @Test
    @Timeout(value = 20, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void clearsTheFifosAndLinksOfAKilledLabButNotWhatTheyPointTo() throws Exception {
        var directory = new LabDirectory(parent.resolve("lab"));
        directory.claim().close();
        var outside = Files.writeString(parent.resolve("outside"), "kept");
        var host = Files.createDirectories(directory.hosts().resolve("gpu-1"));
        Files.createSymbolicLink(host.resolve("link"), parent);
        assertThat(new ProcessBuilder("mkfifo", host.resolve("queue").toString())
                        .start()
                        .waitFor())
                .isZero();

        directory.claim().close();

        assertThat(directory.hosts()).doesNotExist();
        assertThat(outside).hasContent("kept");
    }
}
