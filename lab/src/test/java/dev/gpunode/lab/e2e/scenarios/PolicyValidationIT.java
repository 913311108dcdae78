package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.agent.AgentCommand;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code kubectl apply} and {@code gpunode-agent check} accept and refuse the same policies. */
@Scenario
class PolicyValidationIT {

    @TempDir
    static Path shared;

    static SimulatedHost host;

    @TempDir
    Path dir;

    private record Verdict(int status, String output) {}

    @BeforeAll
    static void startHost() {
        host = SimulatedHost.start(
                shared.resolve("host"), Preset.CLEAN.hardware().withDeviceId(GPU_1, 0x2330), Duration.ZERO);
    }

    @AfterAll
    static void stopHost() {
        host.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sharing: {strategy: TimeSlicing, replicas: 2, resources: {nvidia.com/gpu: 1, nvidia.com/mig-1g.10gb.me: 4}}",
                "sharing: {strategy: Mps, replicas: 48}, mig: {}",
                "allocation: Dra, draDriver: {env: [{name: FEATURE_GATES, value: 'DynamicMIG=false,TimeSlicingSettings=true'}]}",
                "health: {xids: {63: Ignore, '999': Service}, maxRepairs: 10, maxUnhealthy: 100%}, rollout: {reboots: Allowed, soak: 0s}",
                "driver: {precompiled: true, rdma: {enabled: true}, gds: {enabled: false}}",
                "driver: {moduleParameters: {nvidia: {NVreg_RegistryDwords: 'A=0x1;B=2'}, nvidia-uvm: {uvm_disable_hmm: 1}}}",
                "driver: {podLabels: {example.com/team: ''}, podAnnotations: {note: '$(any) text'}}",
                "validation: {image: 'localhost:5000/test:1', command: [sh, -c, 'vectorAdd && true']}"
            })
    void aSettingAtTheEdgeOfARuleIsAcceptedByBoth(String setting, NodePool pool) throws Exception {
        var file = write(policy("{nodeSelector: {allNodes: true}, workload: Container, " + setting + "}"));

        var server = apply(pool, file);
        var check = check(file);

        assertThat(server.status()).as(server.output()).isZero();
        assertThat(check.status())
                .as("fit or blocked, but not bad input: %s", check.output())
                .isIn(0, 3);
    }

    @ParameterizedTest(name = "{1}")
    @MethodSource("dev.gpunode.lab.e2e.scenarios.BadPolicies#all")
    void aBadPolicyIsRefusedByBothWithItsFieldNamed(String field, String spec, NodePool pool) throws Exception {
        var file = write(policy("{" + spec + "}"));

        var server = apply(pool, file);
        assertThat(server.status()).as(server.output()).isOne();
        assertThat(server.output()).contains(field);

        var check = check(file);
        assertThat(check.status()).as(check.output()).isEqualTo(2);
        assertThat(check.output().strip()).contains(field).hasLineCount(1);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "addresses: [0000:81:00.0]",
                "addresses: [81:00.0]",
                "addresses: [00000000:81:00.0]",
                "addresses: [pci@0000:81:00.0]",
                "addresses: [pci_0000_81_00_0]",
                "deviceIds: [10de:2330]",
                "deviceIds: [10DE:2330]",
                "deviceIds: ['[10de:2330]']",
                "deviceIds: [0x233010DE]",
                "deviceIds: ['0x233010DE']",
                "deviceIds: ['0x2330']"
            })
    void aPastedAddressOrDeviceIdIsUnderstoodByBoth(String match, NodePool pool) throws Exception {
        var file = write(policy(
                "\n  nodeSelector: {allNodes: true}\n  workload: Unmanaged\n  gpus:\n  - workload: Passthrough\n    match:\n      "
                        + match.replaceFirst(": \\[(.*)]", ":\n      - $1")));

        var server = apply(pool, file);
        assertThat(server.status()).as(server.output()).isZero();
        var stored = pool.client().getKubernetesSerialization().unmarshal(server.output(), GpuNodePolicy.class);
        assertThat(stored.getSpec()
                        .gpus()
                        .get(0)
                        .match()
                        .matches(PciAddress.parse(GPU_1), 1, DeviceId.parse("10de:2330")))
                .isTrue();
        assertThat(stored.getSpec()
                        .gpus()
                        .get(0)
                        .match()
                        .matches(PciAddress.parse(GPU_0), 0, DeviceId.parse("10de:1eb1")))
                .isFalse();

        assertThat(bound(pool, check(file))).containsExactly(GPU_1, AUDIO_1);
    }

    static Stream<Arguments> savedFiles() {
        var text = policy("\n  nodeSelector: {allNodes: true}\n  workload: Passthrough");
        return Stream.of(
                arguments("CRLF", text.replace("\n", "\r\n").getBytes(StandardCharsets.UTF_8)),
                arguments("UTF-8 with a byte order mark", ("\ufeff" + text).getBytes(StandardCharsets.UTF_8)),
                arguments("UTF-16", ("\ufeff" + text).getBytes(StandardCharsets.UTF_16LE)),
                arguments("no last newline", text.strip().getBytes(StandardCharsets.UTF_8)),
                arguments("document markers", ("# GPUs\n---\n" + text + "---\n").getBytes(StandardCharsets.UTF_8)));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("savedFiles")
    void aPolicyReadsTheSameHoweverAnEditorSavedIt(String how, byte[] content, NodePool pool) throws Exception {
        var file = Files.write(dir.resolve("policy.yaml"), content);

        var server = apply(pool, file);
        assertThat(server.status()).as("%s: %s", how, server.output()).isZero();
        assertThat(bound(pool, check(file))).containsExactly(GPU_0, AUDIO_0, GPU_1, AUDIO_1);
    }

    static List<Path> examples() throws IOException {
        try (var files = Files.list(Path.of(System.getProperty("gpunode.source"), "examples"))) {
            return files.sorted().toList();
        }
    }

    @ParameterizedTest
    @MethodSource("examples")
    void everyExampleIsAcceptedByBoth(Path example, NodePool pool) throws Exception {
        var server = apply(pool, example);
        assertThat(server.status()).as(server.output()).isZero();

        var check = run(
                NodePool.dist().resolve("bin/gpunode-agent").toString(),
                "check",
                "--policy",
                example.toString(),
                "--host-root",
                host.root().toString());
        assertThat(check.status())
                .as("fit or blocked, but not bad input: %s", check.output())
                .isIn(0, 3);
        assertThat(host.requests()).isEmpty();
    }

    private static String policy(String spec) {
        return "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata:\n  name: trial\nspec: " + spec + "\n";
    }

    private static List<String> bound(NodePool pool, Verdict check) {
        assertThat(check.status()).as(check.output()).isZero();
        var result = pool.client().getKubernetesSerialization().unmarshal(check.output(), JsonNode.class);
        return result.get("steps").findValuesAsText("address");
    }

    private Path write(String policy) throws IOException {
        return Files.writeString(dir.resolve("policy.yaml"), policy);
    }

    /** A dry run: the policy passes all validation, and selects no other test's nodes. */
    private Verdict apply(NodePool pool, Path file) throws Exception {
        var lab = pool.lab();
        return run(
                lab.kubectl().toString(),
                "--kubeconfig=" + lab.kubeconfig(),
                "--cache-dir=" + shared.resolve("cache"),
                "apply",
                "--dry-run=server",
                "--output=json",
                "--filename=" + file);
    }

    /** The program's own command line, in this JVM: starting one for each row would take minutes. */
    private static Verdict check(Path file) {
        var output = new StringWriter();
        var writer = new PrintWriter(output, true);
        int status = Program.commandLine(new AgentCommand())
                .setOut(writer)
                .setErr(writer)
                .execute(
                        "check",
                        "--policy",
                        file.toString(),
                        "--host-root",
                        host.root().toString(),
                        "-o",
                        "json");
        return new Verdict(status, output.toString());
    }

    private Verdict run(String... command) throws Exception {
        var output = dir.resolve("output");
        var builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(output.toFile());
        builder.environment().put("KUBECONFIG", dir.resolve("no-cluster").toString());
        var process = builder.start();
        try {
            assertThat(process.waitFor(2, TimeUnit.MINUTES)).isTrue();
            return new Verdict(process.exitValue(), Files.readString(output));
        } finally {
            process.destroyForcibly();
        }
    }
}
