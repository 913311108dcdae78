package dev.gpunode.lab.e2e.local;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.lab.process.ProcessId;
import dev.gpunode.lab.programs.ProgramFinder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The program as a user runs it, from a copy of the distribution. */
@Timeout(value = 300, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
@Tag("long")
class LabCommandIT {
    private static final String GPU = "0000:41:00.0";

    private record Result(int status, String out, String err) {}

    @TempDir
    Path parent;

    private Path dist;
    private Path dir;

    @BeforeEach
    void copyDistribution() throws Exception {
        dist = parent.resolve("moved dist");
        dir = parent.resolve("a long name ".repeat(10) + "lab");
        succeed(run(List.of("cp", "-a", System.getProperty("gpunode.dist"), dist.toString())));
    }

    @AfterEach
    void stopLab() throws Exception {
        lab("down");
    }

    @Test
    void runsALabFromUpToDown() throws Exception {
        var up = lab("up", "--node", "gpu-1=clean", "gpu-2=host-driver", "--step-delay", "10ms");
        assertThat(succeed(up)).isEqualTo("export KUBECONFIG='" + dir.resolve("kubeconfig") + "'");
        assertThat(kubectl("get", "gpunodes", "-o", "jsonpath={.items[*].metadata.name}"))
                .isEqualTo("gpu-1 gpu-2");
        assertThat(agentPod("ready")).isEqualTo("true");

        assertRefused(lab("up", "--node", "gpu-3=clean"), "A lab is running");
        assertRefused(lab("host", "gpu-3", "show"), "gpu-1, gpu-2");
        assertRefused(lab("host", "gpu-1", "detach", "0000:99:00.0"), "0000:99:00.0");

        assertThat(drivers("gpu-2").get(GPU).asText()).isEqualTo("nvidia");
        succeed(lab("host", "gpu-1", "detach", GPU));
        assertThat(drivers("gpu-1").has(GPU)).isFalse();
        succeed(lab("host", "gpu-1", "attach", GPU));
        assertThat(drivers("gpu-1").get(GPU).isNull()).isTrue();

        succeed(lab("agent", "gpu-1", "kill"));
        assertThat(agentPod("restartCount")).isEqualTo("1");
        succeed(lab("agent", "gpu-1", "stop"));
        assertThat(agentPod("started")).isEqualTo("false");
        var boot = bootId();
        succeed(lab("host", "gpu-1", "reboot"));
        assertThat(bootId()).isNotEqualTo(boot);
        succeed(lab("agent", "gpu-1", "start"));
        await().until(() -> agentPod("ready").equals("true"));

        var before = processes();
        succeed(lab("operator", "kill"));
        assertThat(before).filteredOn(process -> !process.isAlive()).hasSize(1);
        kubectl("--namespace", Lab.NAMESPACE, "delete", "daemonset", "gpunode-agent");
        await().until(() -> !kubectl("--namespace", Lab.NAMESPACE, "get", "daemonsets", "-o", "name")
                .isEmpty());

        var all = processes();
        succeed(lab("down"));
        assertThat(all).noneMatch(ProcessId::isAlive);
        assertThat(dir.resolve("kubeconfig")).doesNotExist();
        succeed(lab("down"));
        assertRefused(lab("host", "gpu-1", "show"), "is not up");
    }

    @Test
    void downEndsWhatAKilledLabAndItsWatchdogsLeft() throws Exception {
        succeed(lab("up", "--node", "gpu-1=clean"));
        var all = processes();
        var watchdogs = all.stream().filter(process -> commandLine(process).contains("lab-watchdog"));
        Stream.concat(watchdogs, Stream.of(all.get(0))).forEach(process -> {
            process.kill();
            process.awaitExit(Duration.ofSeconds(10));
        });
        assertThat(all).filteredOn(ProcessId::isAlive).hasSizeGreaterThanOrEqualTo(6);

        succeed(lab("down"));

        assertThat(all).noneMatch(ProcessId::isAlive);
    }

    @Test
    void interruptingUpEndsTheLab() throws Exception {
        var up = new ProcessBuilder(command("up", "--node", "gpu-1=clean")).start();
        await().until(() -> Files.exists(dir.resolve("logs/kube-apiserver.log")));
        var all = processes();

        up.destroyForcibly();

        await().until(() -> all.stream().noneMatch(ProcessId::isAlive));
    }

    @Test
    void aFailedStartNamesTheProgramAndCleansUp() throws Exception {
        Files.writeString(dist.resolve("bin/gpunode-operator"), "#!/bin/sh\necho 'out of luck'\nexit 1\n");
        var up = CompletableFuture.supplyAsync(() -> lab("up", "--node", "gpu-1=clean"));
        await().until(() -> Files.exists(dir.resolve("logs/operator.log")));
        var all = processes();

        var result = up.get();

        assertThat(result.status()).isEqualTo(1);
        assertThat(result.err().lines()).last().asString().contains("gpunode-operator exited", "out of luck");
        assertThat(all).noneMatch(ProcessId::isAlive);
        assertThat(dir.toFile().list()).containsExactlyInAnyOrder(".gpunode-lab", "logs");
    }

    /** The background process, then its descendants. */
    private List<ProcessId> processes() {
        var owner = Control.owner(new LabDirectory(dir)).orElseThrow();
        return Stream.concat(Stream.of(owner), owner.descendants().stream()).toList();
    }

    private static String commandLine(ProcessId process) {
        return ProcessHandle.of(process.pid())
                .flatMap(handle -> handle.info().commandLine())
                .orElse("");
    }

    private JsonNode drivers(String node) throws IOException {
        return new ObjectMapper().readTree(succeed(lab("host", node, "show"))).get("drivers");
    }

    private String bootId() {
        return kubectl("get", "node", "gpu-1", "-o", "jsonpath={.status.nodeInfo.bootID}");
    }

    private String agentPod(String field) {
        var path = "jsonpath={.items[*].status.containerStatuses[0]." + field + "}";
        return kubectl("--namespace", Lab.NAMESPACE, "get", "pods", "--field-selector=spec.nodeName=gpu-1", "-o", path);
    }

    private String kubectl(String... arguments) {
        var command = new ArrayList<>(List.of(
                new ProgramFinder(System.getenv(), System.err::println)
                        .kubectl()
                        .toString(),
                "--kubeconfig=" + dir.resolve("kubeconfig"),
                "--cache-dir=" + parent.resolve("kubectl")));
        command.addAll(List.of(arguments));
        return succeed(run(command));
    }

    private Result lab(String subcommand, String... arguments) {
        return run(command(subcommand, arguments));
    }

    private List<String> command(String subcommand, String... arguments) {
        var command = new ArrayList<>(
                List.of(dist.resolve("bin/gpunode-lab").toString(), subcommand, "--dir", dir.toString()));
        command.addAll(List.of(arguments));
        return command;
    }

    /** Through {@code cat}, which ends only when no process has the output open any more. */
    private Result run(List<String> command) {
        try {
            var status = Files.createTempFile(parent, "status", "");
            var shell = new ArrayList<>(List.of(
                    "sh",
                    "-c",
                    "{ { \"$@\"; echo $? >\"$0\"; } 2>&1 >&3 3>&- | cat >&2; } 3>&1 | cat",
                    status.toString()));
            shell.addAll(command);
            var err = Files.createTempFile(parent, "err", "");
            var process = new ProcessBuilder(shell).redirectError(err.toFile()).start();
            var out = new String(process.getInputStream().readAllBytes(), UTF_8);
            process.onExit().join();
            return new Result(Integer.parseInt(Files.readString(status).strip()), out, Files.readString(err));
        } catch (IOException e) {
            throw new AssertionError(e);
        }
    }

    private static String succeed(Result result) {
        assertThat(result.status()).as(result.err()).isZero();
        return result.out().strip();
    }

    private static void assertRefused(Result result, String complaint) {
        assertThat(result.status()).isEqualTo(2);
        assertThat(result.err()).hasLineCount(1).contains(complaint);
    }

    private static ConditionFactory await() {
        return Awaitility.await().atMost(Duration.ofMinutes(2));
    }
}
