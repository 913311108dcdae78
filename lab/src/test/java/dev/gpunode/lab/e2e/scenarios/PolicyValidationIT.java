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
    private static final String PASSTHROUGH = "nodeSelector: {allNodes: true}, workload: Passthrough, ";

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

    static Stream<Arguments> badPolicies() {
        return Stream.of(
                arguments("spec.workload", "nodeSelector: {allNodes: true}"),
                arguments("spec.workload", "nodeSelector: {allNodes: true}, workload: passthrough"),
                arguments("spec.nodeSelector", "workload: Passthrough"),
                arguments("spec.nodeSelector", "nodeSelector: {}, workload: Passthrough"),
                arguments("spec.nodeSelector", "nodeSelector: {allNodes: false}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.allNodes",
                        "nodeSelector: {allNodes: true, matchLabels: {a: b}}, workload: Passthrough"),
                arguments("spec.nodeSelector.pool", "nodeSelector: {pool: vms}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.matchLabels",
                        "nodeSelector: {matchLabels: {gpu: true}}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.matchExpressions",
                        "nodeSelector: {matchExpressions: [{key: pool, operator: In}]}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.matchExpressions[0].operator",
                        "nodeSelector: {matchExpressions: [{key: pool, operator: Is}]}, workload: Passthrough"),
                arguments("spec.passthru", PASSTHROUGH + "passthru: {}"),
                arguments("spec.passthrough.hostdriver", PASSTHROUGH + "passthrough: {hostdriver: TakeOver}"),
                arguments("spec.passthrough.hostDriver", PASSTHROUGH + "passthrough: {hostDriver: Takeover}"),
                arguments("spec.passthrough.hostDriver", PASSTHROUGH + "passthrough: {hostDriver: true}"),
                arguments(
                        "spec.passthrough.groupNeighbours[0]", PASSTHROUGH + "passthrough: {groupNeighbours: [eth0]}"),
                arguments(
                        "spec.passthrough",
                        "nodeSelector: {allNodes: true}, workload: Unmanaged, passthrough: {hostDriver: TakeOver}"),
                arguments(
                        "spec.passthrough.groupNeighbours",
                        "nodeSelector: {allNodes: true}, workload: Container, passthrough: {groupNeighbours: ['0000:42:00.0']}"),
                arguments("spec.priority", PASSTHROUGH + "priority: high"),
                arguments("spec.priority", PASSTHROUGH + "priority: 1.5"),
                arguments("spec.priority", PASSTHROUGH + "priority: 99999999999"),
                rollout("maxUnavailable", "0"),
                rollout("maxUnavailable", "-1"),
                rollout("maxUnavailable", "0%"),
                rollout("maxUnavailable", "101%"),
                rollout("maxUnavailable", "'2'"),
                rollout("maxFailures", "0"),
                rollout("approval", "manual"),
                rollout("windows", "[{start: '25:00', duration: 1h}]"),
                rollout("windows", "[{start: '02:00', duration: 1h, days: [Saturday]}]"),
                rollout("windows", "[{start: '02:00', duration: 1h, timeZone: Europe/Berln}]"),
                rollout("drainTimeout", "30"),
                rollout("drainTimeout", "0s"),
                rollout("drainTimeout", "2d"),
                rollout("transitionTimeout", "-5m"),
                rollout("transitionTimeout", "20 minutes"),
                arguments("spec.gpus", rule("")),
                arguments("spec.gpus[0].workload", PASSTHROUGH + "gpus: [{match: {indexes: [0]}}]"),
                arguments("spec.gpus[0].match.addresses", rule("addresses: []")),
                arguments("spec.gpus[0].match.addresses", rule("addresses: '0000:41:00.0'")),
                arguments("spec.gpus[0].match.addresses[0]", rule("addresses: ['0000:41:00']")),
                arguments("spec.gpus[0].match.addresses[0]", rule("addresses: ['../0000:41:00.0']")),
                arguments("spec.gpus[0].match.indexes[0]", rule("indexes: [-1]")),
                arguments("spec.gpus[0].match.deviceIds[0]", rule("deviceIds: [H100]")),
                arguments("spec.gpus[0].match.deviceIds[0]", rule("deviceIds: [2330]")));
    }

    static Stream<Arguments> badOperandSettings() {
        return Stream.of(
                setting("driver.source", "driver: {source: None}"),
                setting("driver.version", "driver: {source: Managed}"),
                setting("vgpuManager", "vgpuManager: {source: Managed, version: 580.105.06}"),
                setting("driver.version", "driver: {version: 580.126}"),
                setting("driver.version", "driver: {version: '580; reboot'}"),
                setting("driver.version", "driver: {version: 'sha256:abc'}"),
                setting("driver.image", "driver: {image: 'nvcr.io/nvidia/driver:580'}"),
                setting("driver.kernelModuleType", "driver: {kernelModuleType: open}"),
                setting("toolkit.cdi", "toolkit: {cdi: true}"),
                setting("toolkit.imagePullSecrets[0]", "toolkit: {imagePullSecrets: [My_Secret]}"),
                setting("devicePlugin.source", "devicePlugin: {source: Host}"),
                setting("devicePlugin.env[0].name", "devicePlugin: {env: [{name: 'A=B', value: c}]}"),
                setting("devicePlugin.resources.limits", "devicePlugin: {resources: {limits: {memory: 64MB}}}"),
                setting("devicePlugin.resources.limits", "devicePlugin: {resources: {limits: {cpu: -1}}}"),
                setting(
                        "driver.env[0]",
                        "driver: {env: [{name: A, value: b, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}"),
                setting("driver.env[0].valueFrom", "driver: {env: [{name: A, valueFrom: {}}]}"),
                setting("driver.env[0].valueHash", "driver: {env: [{name: A, valueHash: b}]}"),
                setting("toolkit.envFrom[0]", "toolkit: {envFrom: [{prefix: A}]}"),
                setting("hostPaths.kubeletRoot", "hostPaths: {kubeletRoot: var/lib/kubelet}"),
                setting("hostPaths.driverRoot", "hostPaths: {driverRoot: /opt/../etc}"),
                setting("startupTaint", "startupTaint: 'new:NoSchedule'"),
                setting("startupTaint", "startupTaint: gpunode.dev/transition"),
                setting("startupTaint", "startupTaint: node.kubernetes.io/not-ready"),
                setting("tolerations", "tolerations: [{key: a, operator: Exists, value: b}]"),
                setting("tolerations", "tolerations: [{value: b}]"),
                setting("tolerations", "tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 5}]"),
                setting("tolerations[0].key", "tolerations: [{key: 'a b'}]"),
                setting("tolerations[0].operator", "tolerations: [{key: a, operator: In}]"),
                setting("tolerations[0].effect", "tolerations: [{key: a, effect: Never}]"));
    }

    static Stream<Arguments> badSharing() {
        var mps = "sharing: {strategy: Mps, replicas: 2}";
        var forVms = PASSTHROUGH + "sharing: {strategy: TimeSlicing, replicas: 2}";
        return Stream.of(
                setting("sharing.replicas", "sharing: {strategy: TimeSlicing, replicas: 1}"),
                setting("sharing.replicas", "sharing: {strategy: TimeSlicing, replicas: 1025}"),
                setting("sharing.replicas", "sharing: {strategy: TimeSlicing}"),
                setting("sharing.replicas", "sharing: {strategy: Mps, replicas: 49}"),
                setting("sharing.strategy", "sharing: {strategy: MPS, replicas: 2}"),
                setting("sharing.strategy", mps + ", mig: {1g.10gb: 7}"),
                setting(
                        "sharing.strategy",
                        mps + ", gpus: [{match: {indexes: [0]}, workload: Container, mig: {1g.10gb: 7}}]"),
                setting("sharing", mps + ", devicePlugin: {source: External}"),
                arguments("spec.sharing", forVms),
                setting("sharing.resources", "sharing: {strategy: TimeSlicing, replicas: 2, resources: {gpu: 2}}"),
                setting(
                        "sharing.resources",
                        "sharing: {strategy: TimeSlicing, replicas: 2, resources: {nvidia.com/gpu: 0}}"),
                setting("sharing.resources", "sharing: {strategy: Mps, replicas: 2, resources: {nvidia.com/gpu: 4}}"));
    }

    static Stream<Arguments> badDriverSettings() {
        return Stream.of(
                setting("driver.precompiled", "driver: {precompiled: true, gds: {enabled: true}}"),
                setting("driver.precompiled", "driver: {precompiled: true, gdrcopy: {enabled: true}}"),
                setting("driver.kernelModuleType", "driver: {kernelModuleType: Proprietary, gds: {enabled: true}}"),
                setting("driver.rdma.enabled", "driver: {rdma: {hostMofed: true}}"),
                setting("driver.gds.version", "driver: {gds: {enabled: true, version: '2; reboot'}}"),
                setting("driver.licensing.secret", "driver: {licensing: {secret: My_Secret}}"),
                setting("driver.repositories.configMap", "driver: {repositories: {keys: [a.list]}}"),
                setting("driver.certificates.keys[0]", "driver: {certificates: {configMap: ca, keys: [../ca.crt]}}"),
                setting("driver.moduleParameters", "driver: {moduleParameters: {vfio-pci: {ids: a}}}"),
                setting("driver.moduleParameters", "driver: {moduleParameters: {nvidia: {'a=1 b': c}}}"),
                setting("driver.moduleParameters", "driver: {moduleParameters: {nvidia: {\"a\\n\": c}}}"));
    }

    /** Each value would be a second parameter, a command or a file name to NVIDIA's script or to modprobe. */
    static Stream<Arguments> badModuleParameters() {
        return Stream.of(
                        "0\\n",
                        "0\\ninstall nvidia reboot",
                        "0\\r",
                        "0 NVreg_Other=1",
                        "0\\tb",
                        "$(reboot)",
                        "`reboot`",
                        "0|reboot",
                        "0&",
                        "*",
                        "\\\"",
                        "0\\\\",
                        "")
                .map(value -> setting(
                        "driver.moduleParameters",
                        "driver: {moduleParameters: {nvidia: {NVreg_A: \"" + value + "\"}}}"));
    }

    static Stream<Arguments> badHealthSettings() {
        return Stream.of(
                setting("health.action", "health: {action: repair}"),
                setting("health.xids", "health: {xids: {'Xid 63': Ignore}}"),
                setting("health.xids", "health: {xids: {'063': Ignore}}"),
                setting("health.xids", "health: {xids: {'63': Replace}}"),
                setting("health.maxRepairs", "health: {maxRepairs: 0}"),
                setting("health.maxRepairs", "health: {maxRepairs: 11}"),
                setting("health.maxUnhealthy", "health: {maxUnhealthy: 0}"),
                setting("health.maxUnhealthy", "health: {maxUnhealthy: 101%}"),
                setting("startupTaint", "startupTaint: gpunode.dev/unhealthy"),
                rollout("reboots", "true"),
                rollout("soak", "10"),
                rollout("soak", "-1m"));
    }

    static Stream<Arguments> badPodSettings() {
        return Stream.of(
                setting("toolkit.podLabels", "toolkit: {podLabels: {'a b': c}}"),
                setting("toolkit.podLabels", "toolkit: {podLabels: {team: 'a b'}}"),
                setting("driver.podLabels", "driver: {podLabels: {app.kubernetes.io/component: other}}"),
                setting("driver.podLabels", "driver: {podLabels: {operand.gpunode.dev/driver: other}}"),
                setting(
                        "devicePlugin.podAnnotations",
                        "devicePlugin: {podAnnotations: {files.gpunode.dev/sharing.json: a}}"),
                setting("devicePlugin.priorityClassName", "devicePlugin: {priorityClassName: High}"),
                setting("devicePlugin.imagePullPolicy", "devicePlugin: {imagePullPolicy: always}"),
                setting("devicePlugin.counters", "devicePlugin: {counters: {configMap: counters}}"),
                setting(
                        "metricsExporter.counters.keys",
                        "metricsExporter: {counters: {configMap: counters, keys: [a, b]}}"),
                setting("validation.image", "validation: {command: [vectorAdd]}"),
                setting("validation.image", "validation: {image: 'test; reboot'}"),
                arguments("spec.validation", PASSTHROUGH + "validation: {image: example.com/test}"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sharing: {strategy: TimeSlicing, replicas: 2, resources: {nvidia.com/gpu: 1, nvidia.com/mig-1g.10gb.me: 4}}",
                "sharing: {strategy: Mps, replicas: 48}, mig: {}",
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
    @MethodSource({
        "badPolicies",
        "badOperandSettings",
        "badSharing",
        "badDriverSettings",
        "badModuleParameters",
        "badPodSettings",
        "badHealthSettings"
    })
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

    private static Arguments setting(String field, String text) {
        return arguments("spec." + field, "nodeSelector: {allNodes: true}, workload: Container, " + text);
    }

    private static Arguments rollout(String field, String value) {
        return arguments("spec.rollout." + field, PASSTHROUGH + "rollout: {" + field + ": " + value + "}");
    }

    private static String rule(String match) {
        return PASSTHROUGH + "gpus: [{match: {" + match + "}, workload: Unmanaged}]";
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
