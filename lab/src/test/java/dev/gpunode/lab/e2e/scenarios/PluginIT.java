package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.NVSM;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipInputStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The real plugin, as kubectl finds it, in a copy of the distribution outside the checkout. */
@Scenario
class PluginIT {
    private static final String SECRET = "licence-key-4711";

    @TempDir
    Path home;

    private record Ran(int status, String out, String err) {
        Ran ended(int expected) {
            assertThat(status).as(out + err).isEqualTo(expected);
            return this;
        }

        JsonNode json() throws IOException {
            return new ObjectMapper().readTree(out);
        }
    }

    @Test
    @Tag("long")
    void theCopyRunsTheLabAndImportsWhatTheApiServerAccepts(NodePool pool) throws Exception {
        install(pool);
        assertThat(run(pool, "", "gpunode-lab", "--version").ended(0).out).startsWith("gpunode-lab ");
        var inputs = Path.of(System.getProperty("gpunode.source"), "cli/src/test/resources/gpu-operator");
        var imported = run(
                        pool,
                        "",
                        "kubectl",
                        "gpunode",
                        "import",
                        "-f",
                        inputs + "/cluster-policy.yaml",
                        inputs + "/mig.yaml",
                        inputs + "/vgpu-config-map.yaml")
                .ended(3);
        assertThat(run(pool, imported.out, "kubectl", "create", "--dry-run=server", "--validate=strict", "-f", "-")
                        .ended(0)
                        .out
                        .lines())
                .hasSize(8);
    }

    @Test
    void thePreviewMatchesThePlanThatIsThenApprovedWithTheSuggestedCommand(NodePool pool) throws Exception {
        install(pool);
        var node = pool.node(Preset.HOST_DRIVER).inService();
        var name = node.name();
        pool.workloads().operand(node, DCGM, "custom");
        var job = pool.workloads().gpuPod(node);
        var policy = passthroughPolicy(name, "approval: Manual");
        var plan = run(pool, policy, "kubectl", "gpunode", "plan", "-f", "-", "-o", "json", "--as", viewer(pool, name))
                .ended(0)
                .json();
        assertThat(plan.at("/nodes/0/pods").findValuesAsText("pod")).containsExactly(job.podName());
        assertThat(texts(plan.at("/nodes/0/pauses"))).containsExactly(DCGM);
        node.assertUntouched();

        pool.create(policy);
        node.await(Reason.AWAITING_APPROVAL);
        var why = run(pool, "", "kubectl", "gpunode", "why", name, "-o", "json")
                .ended(3)
                .json();
        var approve = why.at("/blockers/0/commands/0").asText();
        assertThat(approve).endsWith(plan.at("/policies/0/revision").asText());
        assertThat(texts(plan.at("/nodes/0/steps")))
                .isNotEmpty()
                .isEqualTo(texts(why.path("steps")).stream()
                        .filter(step -> !step.startsWith("StopService"))
                        .toList());

        run(pool, "", approve.split(" ")).ended(0);
        node.await(Reason.CONVERGED);
        node.assertAllOnVfio();
    }

    @Test
    @Tag("long")
    void anAdminReportsAndRepairsANodeWhoseAgentIsLost(NodePool pool) throws Exception {
        install(pool);
        var node = pool.node(Preset.HOST_DRIVER).inService();
        var name = node.name();
        pool.workloads().operand(node, DCGM, "custom");
        var hang = node.hangAtBind();
        pool.create(passthroughPolicy(name, "transitionTimeout: 5s"));
        node.awaitReached(hang);
        node.machine().stopAgent();
        hang.release();
        node.label(NVSM, "mine_paused-for-driver-upgrade");
        node.await(Reason.AGENT_LOST);

        assertThat(run(pool, "", "kubectl", "gpunode", "repair", name).ended(3).out)
                .contains("half changed", "-> custom", "-> mine");
        run(pool, "", "kubectl", "gpunode", "report", name, "-f", "report.zip").ended(0);
        assertThat(unzipped(home.resolve("report.zip")))
                .contains("acting: true", "AgentLost", "name: KEY")
                .doesNotContain(SECRET);
        assertThat(node.view().paused()).contains(DCGM);
        run(pool, "y\n", "kubectl", "gpunode", "repair", name).ended(0);
        node.awaitReleased();
        assertThat(node.view().labels()).containsEntry(DCGM, "custom").containsEntry(NVSM, "mine");

        node.machine().startAgent();
        var status = run(pool, "", "kubectl", "gpunode", "status", name, "--until-ready")
                .ended(0);
        assertThat(status.out).contains("Converged", "vfio-pci").doesNotContain("\033");
        node.assertAllOnVfio();
        assertThat(run(pool, "", "kubectl", "gpunode", "history", name).ended(0).out)
                .contains("Succeeded", "AgentLost");
    }

    private static String passthroughPolicy(String node, String rollout) {
        return """
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: %1$s}
                spec:
                  nodeSelector: {matchLabels: {kubernetes.io/hostname: %1$s}}
                  workload: Passthrough
                  passthrough: {hostDriver: TakeOver}
                  sandboxDevicePlugin: {env: [{name: KEY, value: %2$s}]}
                  rollout: {%3$s}
                """.formatted(node, SECRET, rollout);
    }

    private void install(NodePool pool) throws Exception {
        run(pool, "", "cp", "-R", NodePool.dist().toString(), "dist").ended(0);
    }

    /** A user who may only read. */
    private static String viewer(NodePool pool, String name) {
        pool.create("""
                apiVersion: rbac.authorization.k8s.io/v1
                kind: ClusterRole
                metadata: {name: %s}
                rules:
                  - {apiGroups: ["", gpunode.dev], resources: [nodes, pods, gpunodes, gpunodepolicies], verbs: [list]}
                """.formatted(name));
        pool.create("""
                apiVersion: rbac.authorization.k8s.io/v1
                kind: ClusterRoleBinding
                metadata: {name: %1$s}
                roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %1$s}
                subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %1$s}]
                """.formatted(name));
        return name;
    }

    private Ran run(NodePool pool, String input, String... words) throws IOException, InterruptedException {
        var builder = new ProcessBuilder(
                        Stream.concat(Stream.of("env"), Stream.of(words)).toList())
                .directory(home.toFile())
                .redirectInput(Files.writeString(home.resolve("in"), input).toFile())
                .redirectOutput(home.resolve("out").toFile())
                .redirectError(home.resolve("err").toFile());
        builder.environment().put("KUBECONFIG", pool.lab().kubeconfig().toString());
        builder.environment().put("KUBECACHEDIR", home.resolve("cache").toString());
        builder.environment()
                .put(
                        "PATH",
                        String.join(
                                File.pathSeparator,
                                home + "/dist/bin",
                                pool.lab().kubectl().getParent().toString(),
                                System.getenv("PATH")));
        var process = builder.start();
        try {
            eventually(() -> assertThat(process.isAlive())
                    .as("%s still runs", List.of(words))
                    .isFalse());
        } finally {
            process.destroyForcibly().waitFor();
        }
        return new Ran(
                process.exitValue(), Files.readString(home.resolve("out")), Files.readString(home.resolve("err")));
    }

    private static List<String> texts(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }

    private static String unzipped(Path file) throws IOException {
        var all = new StringBuilder();
        try (var zip = new ZipInputStream(Files.newInputStream(file))) {
            while (zip.getNextEntry() != null) {
                all.append(new String(zip.readAllBytes(), StandardCharsets.UTF_8));
            }
        }
        return all.toString();
    }
}
