package dev.gpunode.operator.metrics;

import static dev.gpunode.core.TestNode.NOW;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.policy.FaultClass;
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
import java.time.Duration;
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
    void faultsAreCountedForAllNodesAndNamedForSome() {
        var nodes = IntStream.range(0, 50).mapToObj(i -> faulty("gpu-" + i));
        var lines = scrape(nodes, NOW.plusSeconds(7));
        assertThat(lines)
                .contains(
                        "gpunode_health_nodes{policy=\"p\",reason=\"NeedsService\"} 50.0",
                        "gpunode_faulty_devices{class=\"Reboot\",policy=\"p\"} 50.0",
                        "gpunode_node_unhealthy_seconds{node=\"gpu-0\",policy=\"p\",reason=\"NeedsService\"} 7.0",
                        "gpunode_policy_repairs_halted{policy=\"p\"} 0.0")
                .noneMatch(line -> line.contains("class=\"Reset\""));
        assertThat(lines)
                .filteredOn(line -> line.startsWith("gpunode_node_unhealthy"))
                .hasSize(FleetMetrics.MAX_NAMED);
    }

    @Test
    void aFailedRepairIsNoFailedChangeAndTheRollbackOfACanaryIsNoSuccess() {
        var lines = scrape(Stream.of(faulty("gpu")), NOW);
        assertThat(lines)
                .contains("gpunode_recent_repairs{policy=\"p\",purpose=\"Reset\",state=\"Failed\"} 1.0")
                .filteredOn(line -> line.startsWith("gpunode_recent_transitions"))
                .containsExactly("gpunode_recent_transitions{outcome=\"RolledBack\",policy=\"p\"} 1.0");
        assertThat(scrape(Stream.of(faulty("gpu")), NOW.plus(Duration.ofHours(24))))
                .noneMatch(line -> line.startsWith("gpunode_recent"));
    }

    @Test
    void theBreakerOpensWithOneFaultTooMany() {
        policy.setSpec(TestNode.policy("p", "workload: Container, health: {action: Quarantine, maxUnhealthy: 1}")
                .getSpec());
        assertThat(scrape(Stream.of(faulty("a")), NOW)).contains("gpunode_policy_repairs_halted{policy=\"p\"} 0.0");
        assertThat(scrape(Stream.of(faulty("a"), faulty("b")), NOW))
                .contains("gpunode_policy_repairs_halted{policy=\"p\"} 1.0");
    }

    /** A canary that was rolled back, and whose GPU has two faults after a failed reset. */
    private ManagedNode faulty(String name) {
        var node = node(name, Reason.NEEDS_SERVICE);
        node.conditions = List.of(new Condition(Condition.GPU_HEALTHY, "False", "NeedsService", "", 1, NOW));
        var gpu = PciAddress.parse("0000:41:00.0");
        var faults = Stream.of(FaultClass.REBOOT, FaultClass.RESET)
                .map(faultClass -> new Fault(gpu, Fault.Origin.XID, name, faultClass, NOW, ""))
                .toList();
        var reset = new RepairAttempt("j2", Purpose.RESET, List.of(gpu), NOW, RepairAttempt.State.FAILED, null, null);
        var member = node.member();
        var status = member.gpuNode().getStatus();
        var serialization = new KubernetesSerialization();
        var report = serialization.convertValue(
                status.report()
                        .withHealth(new HealthReport(faults, List.of(), List.of(reset), null, null, null, null, null)),
                ObjectNode.class);
        report.set(
                "history",
                serialization.convertValue(
                        List.of(
                                new PastTransition(
                                        "j1",
                                        "g1",
                                        "r",
                                        PastTransition.Outcome.SUCCEEDED,
                                        "boot",
                                        NOW,
                                        null,
                                        Purpose.ROLLBACK),
                                new PastTransition(
                                        "j2",
                                        "g2",
                                        "r",
                                        PastTransition.Outcome.FAILED,
                                        "boot",
                                        NOW,
                                        null,
                                        Purpose.RESET)),
                        JsonNode.class));
        member.gpuNode().setStatus(status.withReport(serialization.convertValue(report, AgentReport.class)));
        return member;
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

    /** Returns this many nodes for each of two reasons. Each is paused by gpunode and by another tool, and lacks a GPU. Their driver versions differ. */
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
