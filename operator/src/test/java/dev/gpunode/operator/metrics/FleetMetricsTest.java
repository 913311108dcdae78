package dev.gpunode.operator.metrics;

import static dev.gpunode.core.TestNode.NOW;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.status.Conditions;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.prometheus.metrics.model.registry.MultiCollector;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FleetMetricsTest {
    private final GpuNodePolicy policy = TestNode.policy("1");

    @Test
    void aHealthyFleetHasNoSeriesForANode() {
        var nodes = IntStream.range(0, 500)
                .mapToObj(i -> node("gpu-" + i, Reason.CONVERGED).member());

        assertThat(scrape(nodes, NOW))
                .contains("gpunode_nodes{policy=\"p\",reason=\"Converged\"} 500.0")
                .noneMatch(line -> line.contains("node=\""));
    }

    @Test
    void seriesDoNotGrowWithTheFleet() {
        var small = scrape(troubled(FleetMetrics.MAX_NAMED), NOW);
        var large = scrape(troubled(5 * FleetMetrics.MAX_NAMED), NOW);

        assertThat(large).hasSameSizeAs(small).contains("gpunode_nodes{policy=\"p\",reason=\"AgentLost\"} 100.0");
    }

    @Test
    void aQueueHidesNeitherALostAgentNorTheNodeThatHasWaitedLongest() {
        var oldest = node("z-oldest", Reason.WAITING_FOR_BUDGET).member();
        var status = oldest.gpuNode().getStatus();
        oldest.gpuNode().setStatus(TestApi.status(1, status.conditions(), NOW.minusSeconds(60), status.report()));
        var queue = IntStream.range(0, 100)
                .mapToObj(i -> node("gpu-" + i, Reason.WAITING_FOR_BUDGET).member());
        var others = Stream.of(oldest, node("z-lost", Reason.AGENT_LOST).member());

        assertThat(scrape(Stream.concat(queue, others), NOW.plusSeconds(5)))
                .contains(
                        "gpunode_node_waiting_seconds{node=\"z-lost\",policy=\"p\",reason=\"AgentLost\"} 5.0",
                        "gpunode_node_waiting_seconds{node=\"z-oldest\",policy=\"p\",reason=\"WaitingForBudget\"} 65.0");
    }

    @Test
    void aPauseShowsEvenOnANodeWithNoGpuNode() {
        var ours = node("ours", Reason.TRANSITIONING);
        ours.pause(true);
        var theirs = node("theirs", Reason.CONVERGED);
        theirs.labels.put(TestNode.LABEL, "custom_paused-for-driver-upgrade");
        var unknown = new ManagedNode(theirs.member().node(), null, PolicyMatch.NONE);

        assertThat(scrape(Stream.of(ours.member(), unknown), NOW))
                .contains("gpunode_changing_nodes{policy=\"p\"} 1.0")
                .filteredOn(line -> line.startsWith("gpunode_node_paused_labels") || line.startsWith("gpunode_nodes"))
                .containsExactlyInAnyOrder(
                        "gpunode_nodes{policy=\"p\",reason=\"Transitioning\"} 1.0",
                        "gpunode_node_paused_labels{node=\"ours\",paused_by=\"gpunode\"} 1.0",
                        "gpunode_node_paused_labels{node=\"theirs\",paused_by=\"other\"} 1.0");
    }

    @Test
    void aTransitionIsRecentForAnHour() {
        var node = node("gpu", Reason.CONVERGED);
        node.updated = true;
        var series = "gpunode_recent_transitions{outcome=\"Succeeded\",policy=\"p\"} 1.0";

        assertThat(scrape(Stream.of(node.member()), NOW.plusSeconds(3599))).contains(series);
        assertThat(scrape(Stream.of(node.member()), NOW.plusSeconds(3600))).doesNotContain(series);
    }

    @Test
    void theManualListsEveryMetricWithItsLabels() throws IOException {
        var rows = Files.readAllLines(Path.of("../docs/guides/monitoring.md")).stream()
                .filter(line -> line.startsWith("| `gpunode_"))
                .map(line -> line.replace("`", "").split("\\|"))
                .map(cells -> cells[1].strip() + " " + cells[2].strip());

        assertThat(rows)
                .containsExactlyElementsOf(Stream.of(Metric.values())
                        .map(metric -> metric.publicName() + " " + String.join(", ", metric.labels()))
                        .toList());
    }

    /** So many nodes for each reason, each with both pauses, a missing GPU and a driver version of its own. */
    private Stream<ManagedNode> troubled(int each) {
        var serialization = new KubernetesSerialization();
        return Stream.of(Reason.AGENT_LOST, Reason.DRAIN_BLOCKED)
                .flatMap(reason -> IntStream.range(0, each).mapToObj(i -> {
                    var node = node(reason + "-" + i, reason);
                    node.pause(true);
                    node.labels.put(DeployLabels.PREFIX + "client", "paused-for-driver-upgrade");
                    var member = node.member();
                    var status = member.gpuNode().getStatus();
                    var report = serialization.convertValue(status.report(), ObjectNode.class);
                    report.put("driverVersion", "580." + i);
                    report.withArrayProperty("blockers")
                            .addObject()
                            .put("reason", "DeviceMissing")
                            .put("message", "");
                    member.gpuNode()
                            .setStatus(status.withReport(serialization.convertValue(report, AgentReport.class)));
                    return member;
                }));
    }

    private TestNode node(String name, Reason reason) {
        var node = new TestNode(name, policy);
        node.conditions = new Conditions(List.of(), 1, NOW).from(StatusReason.of(reason, ""));
        return node;
    }

    private List<String> scrape(Stream<ManagedNode> members, Instant now) {
        var samples = new FleetMetrics(List.of(policy), members.toList(), now).samples();
        var registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
        registry.getPrometheusRegistry().register((MultiCollector) () -> Metric.snapshots(samples));
        return registry.scrape().lines().filter(line -> !line.startsWith("#")).toList();
    }
}
