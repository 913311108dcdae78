package dev.gpunode.lab.e2e.monitoring;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.VFIO;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.process.Child;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Loopback;
import dev.gpunode.lab.simulator.host.Cure;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.operator.metrics.Metric;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A real Prometheus scrapes the leader and a standby, while one node has GPU faults, pauses, a failed rollout, a missing GPU and a lost agent. */
@Scenario
@Tag("long")
class MonitoringIT {

    @TempDir
    Path dir;

    @Test
    void theAlertsSeeANodesProblemsAndEveryPanelHasData(NodePool pool) throws IOException {
        var promtool = Command.of(Tools.path("promtool"));
        var leader = pool.lab().metricsAddress();
        var standby = Loopback.ADDRESS + ":" + Loopback.freePort();
        try (var children = new Children(dir)) {
            var log = startStandby(pool, children, standby).log();
            var prometheus = new Prometheus(children, dir, leader, standby);
            var node = pool.node(Preset.HOST_DRIVER);

            causeProblems(pool, node, prometheus);

            var ofStandby = "{instance='" + standby + "'}";
            eventually(() ->
                    assertThat(prometheus.now("gpunode_leader" + ofStandby)).containsExactly(0.0));
            assertThat(prometheus.now("gpunode_leader == 1")).hasSize(1);
            assertThat(prometheus.ever("gpunode_nodes" + ofStandby)).isEmpty();
            assertThat(Files.readAllLines(log))
                    .map(line -> pool.client().getKubernetesSerialization().unmarshal(line, JsonNode.class))
                    .allMatch(entry -> entry.has("time") && entry.has("level"))
                    .anyMatch(entry -> entry.get("message").asText().startsWith("Started as standby"));

            var queries = dashboardQueries(node.gpuNode().getSpec().policy());
            assertThat(queries)
                    .isNotEmpty()
                    .allSatisfy(query ->
                            assertThat(prometheus.ever(query)).as(query).isNotEmpty());
            assertThat(prometheus.ever("{__name__=~'gpunode_.*'}"))
                    .map(series -> series.get("__name__").asText())
                    .hasSameElementsAs(
                            Stream.of(Metric.values()).map(Metric::publicName).toList());
        }
        try (var page = URI.create("http://" + leader + "/metrics").toURL().openStream()) {
            promtool.reading(new String(page.readAllBytes(), StandardCharsets.UTF_8))
                    .run("check", "metrics");
        }
    }

    /** An alert is pending while its expression holds. AlertsTest shows that it then fires. */
    private static void causeProblems(NodePool pool, TestNode node, Prometheus prometheus) {
        var policy = pool.policy("Container").apply().awaitReady();
        breakAndRepairAGpu(pool, policy, node, prometheus);

        var onNode = "node='" + node.name() + "'";
        var theirPause = alert("GpuNodeLongPause", onNode + ", paused_by='other'");
        node.label(DCGM, "paused-for-driver-upgrade");
        awaitOnly(prometheus, theirPause);

        node.label(DCGM, "true");
        node.host().failProbe(VFIO, GPU_1);
        policy.workload("Passthrough")
                .set("passthrough.hostDriver", "TakeOver")
                .apply()
                .await(Reason.TRANSITION_FAILED);
        var ofPolicy = "policy='" + policy.name() + "'";
        var halted = alert("GpuNodeRolloutHalted", ofPolicy);
        awaitOnly(prometheus, halted, theirPause);

        node.host().clearProbeFailure(VFIO, GPU_1);
        var hang = node.hangAtBind();
        node.retry();
        var ourPause = alert("GpuNodeLongPause", onNode + ", paused_by='gpunode'");
        node.awaitReached(hang);
        awaitOnly(prometheus, ourPause);

        hang.release();
        awaitOnly(prometheus, "gpunode_nodes{reason='Converged', " + ofPolicy + "}");
        eventually(() -> assertThat(prometheus.now("gpunode_gpus{workload='Passthrough', " + ofPolicy + "}"))
                .containsExactly(2.0));
        node.host().detach(GPU_1);
        awaitOnly(prometheus, alert("GpuNodeGpuMissing", onNode), ourPause, halted);

        policy.set("rollout.transitionTimeout", "1s").apply().await(Reason.DEVICE_MISSING);
        node.machine().stopAgent();
        awaitOnly(prometheus, alert("GpuNodeAgentLost", onNode));
    }

    private static void breakAndRepairAGpu(NodePool pool, TestPolicy policy, TestNode node, Prometheus prometheus) {
        var onNode = "node='" + node.name() + "'";
        var unhealthy = alert("GpuNodeGpuUnhealthy", onNode);
        var needsService = alert("GpuNodeNeedsService", onNode);
        node.host().xid(GPU_1, 48, Cure.REBOOT);
        awaitOnly(prometheus, unhealthy);

        policy.set("health.action", "Repair").apply();
        awaitOnly(prometheus, needsService, unhealthy);
        awaitOnly(
                prometheus,
                "gpunode_recent_repairs{purpose='Reset', state='Failed'}",
                "gpunode_recent_transitions{outcome!='Succeeded'}",
                "gpunode_policy_failed_nodes > 0");

        assertThat(pool.plugin(0, "reboot", node.name())).contains("Requested 1 reboot");
        awaitOnly(
                prometheus,
                "gpunode_recent_repairs{purpose='RebootOnRequest', state='Succeeded'}",
                needsService,
                unhealthy,
                "gpunode_quarantined_nodes > 0");
        policy.awaitReady();
        assertThat(pool.plugin(0, "health", node.name())).contains("Healthy", "RebootOnRequest");
        assertThat(pool.plugin(0, "history", node.name()))
                .contains(
                        "GpuUnhealthy",
                        "Quarantined",
                        "Repairing",
                        "NeedsService",
                        "Rebooting",
                        "NoGpuFault",
                        "QuarantineEnded");
    }

    private static void awaitOnly(Prometheus prometheus, String present, String... gone) {
        eventually(() -> {
            assertThat(prometheus.now(present)).as(present).hasSize(1);
            assertThat(gone)
                    .allSatisfy(
                            query -> assertThat(prometheus.now(query)).as(query).isEmpty());
        });
    }

    private static String alert(String name, String labels) {
        return "ALERTS{alertname='" + name + "', " + labels + "}";
    }

    private Child startStandby(NodePool pool, Children children, String address) {
        var operator = NodePool.dist().resolve("bin/gpunode-operator").toString();
        return children.start(
                "standby",
                List.of(operator, "run", "--metrics-address", address, "--image-registry", NodeStack.REGISTRY),
                Map.of(
                        "KUBECONFIG", pool.lab().kubeconfig().toString(),
                        "POD_NAME", "standby",
                        "GPUNODE_LOG_FORMAT", "json"),
                dir.resolve("standby.log"));
    }

    /** With Grafana's variables filled in, and without any fallback that would give data whatever was scraped. */
    private static List<String> dashboardQueries(String policy) throws IOException {
        var dashboard = new ObjectMapper()
                .readTree(Tools.CHART.resolve("files/dashboard.json").toFile());
        var variable = dashboard.at("/templating/list/1/query").asText();
        return Stream.concat(
                        Stream.of(variable.replaceAll("label_values\\((.*), (\\w+)\\)", "$1{$2=~'\\$policy'}")),
                        dashboard.findValuesAsText("expr").stream())
                .map(query -> query.replace("$policy", policy)
                        .replace("$__rate_interval", "1m")
                        .replace(" or vector(0)", ""))
                .toList();
    }
}
