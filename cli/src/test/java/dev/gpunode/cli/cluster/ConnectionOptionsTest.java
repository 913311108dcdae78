package dev.gpunode.cli.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.input.BadInputException;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

/** Opening a connection sends no request. */
class ConnectionOptionsTest {
    private static final String CONFIG = """
            apiVersion: v1
            kind: Config
            current-context: one
            clusters: [{name: one, cluster: {server: "http://127.0.0.1:1"}}, {name: two, cluster: {server: "http://127.0.0.1:2"}}]
            contexts: [{name: one, context: {cluster: one, user: me}}, {name: two, context: {cluster: two, user: me}}]
            users: [{name: me, user: {token: hunter2}}]
            """;

    @TempDir
    Path directory;

    @AfterEach
    void forgetTheFile() {
        System.clearProperty("kubeconfig");
    }

    private String failureAt(String config, String... options) throws IOException {
        var file = Files.writeString(directory.resolve("config"), config);
        var words = Stream.concat(Stream.of("--kubeconfig=" + file), Stream.of(options))
                .toArray(String[]::new);
        try (var cluster =
                CommandLine.populateCommand(new ConnectionOptions(), words).connect()) {
            return cluster.explain(new KubernetesClientException("Unauthorized", 401, null));
        }
    }

    @Test
    void theContextChoosesTheCluster() throws IOException {
        assertThat(failureAt(CONFIG)).contains("127.0.0.1:1", "log in again");
        assertThat(failureAt(CONFIG, "--context", "two")).contains("127.0.0.1:2");
    }

    @Test
    void aMistakeNeverLeadsToAnotherCluster() {
        assertThatThrownBy(() -> failureAt(CONFIG, "--context", "tow"))
                .isInstanceOf(BadInputException.class)
                .hasMessageEndingWith("it has one, two");
        assertThatThrownBy(() -> CommandLine.populateCommand(
                                new ConnectionOptions(), "--kubeconfig=" + directory.resolve("absent"))
                        .connect())
                .hasMessageContaining("not a file");
        for (var broken : List.of(
                "",
                CONFIG.replace("current-context: one", ""),
                CONFIG.replace("cluster: one,", "cluster: gone,"),
                CONFIG.replace("hunter2}", "hunter2"))) {
            assertThatThrownBy(() -> failureAt(broken), broken)
                    .isInstanceOf(BadInputException.class)
                    .message()
                    .doesNotContain("hunter2");
        }
    }

    @ParameterizedTest
    @CsvSource({"0,0", "5,5000", "500ms,500", "10s,10000", "1m30s,90000", "99999h,2147483647"})
    void aTimeoutIsWrittenAsInKubectl(String text, int millis) {
        assertThat(ConnectionOptions.timeoutMillis(text)).isEqualTo(millis);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "soon", "-5s", "5 s", "1d"})
    void anInvalidTimeoutIsRejected(String text) {
        assertThatThrownBy(() -> ConnectionOptions.timeoutMillis(text))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining("--request-timeout");
    }
}
