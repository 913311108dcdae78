package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.LogLine;
import dev.gpunode.lab.simulator.host.PcieError;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What counts as a fault, and what gpunode does about one without repairing it. */
@Scenario
@Tag("long")
class FaultsIT {
    private static final String XID = "NVRM: Xid (PCI:0000:41:00): ";
    private static final int BATCH = 5_000;

    @Test
    void aFaultIsOnlyReportedByDefaultAndQuarantineEvictsNothing(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        var policy = pool.policy("Container").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        int before = node.writes();

        node.host().xid(GPU_0, 48);

        health.await(Reason.GPU_UNHEALTHY, "Xid 48", GPU_0);
        node.await(Reason.GPU_UNHEALTHY);
        throughout(() -> assertThat(node.history()).noneMatch(NodeView::quarantined));
        assertThat(new NodeStack(pool, node).allocatable(NodeStack.GPU)).isOne();

        policy.set("health.action", "Quarantine").apply();

        health.awaitQuarantine();
        throughout(job::assertUndisturbed);
        assertThat(node.writes()).isEqualTo(before);

        // The kubelet's report of the new boot must not remove the condition.
        node.machine().reboot();

        health.awaitRepaired();
        assertThat(node.history().stream().map(FaultsIT::hasCondition).dropWhile(has -> !has))
                .containsOnly(true);
    }

    @Test
    void aFaultyNodeIsQuarantinedBeforeItsDevicePluginRestarts(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var stack = new NodeStack(pool, node);
        var policy = pool.policy("Container").apply().awaitReady();
        node.host().xid(GPU_0, 48);
        node.health().await(Reason.GPU_UNHEALTHY);
        eventually(() -> assertThat(stack.allocatable(NodeStack.GPU)).isOne());
        int versions = node.history().size();

        policy.set("devicePlugin.version", "v0.18.31").apply();

        eventually(() -> assertThat(stack.allocatable(NodeStack.GPU)).isEqualTo(2));
        assertThat(node.history().stream()
                        .skip(versions)
                        .filter(view -> NodeStack.allocatable(view, NodeStack.GPU) == 2))
                .isNotEmpty()
                .allMatch(NodeView::quarantined, "quarantined");
    }

    @Test
    void pcieErrorsAreSeenUnderVfio(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        pool.policy("Passthrough").apply().awaitReady();
        node.health().await(Reason.NO_GPU_FAULT);

        node.host().setLinkWidth(GPU_0, 4);
        node.host().addPcieErrors(GPU_1, PcieError.FATAL, 1);

        node.health().await(Reason.GPU_UNHEALTHY, GPU_1);
        assertThat(node.health().report().faults())
                .map(fault -> fault.device().toString())
                .containsExactly(GPU_1);
        assertThat(node.health().report().notices())
                .map(fault -> fault.device().toString())
                .contains(GPU_0);
    }

    @Test
    void aHungQueryDoesNotStopTheAgent(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        pool.policy("Container").apply().awaitReady();
        var hang = node.host().hangQueries(request -> request.runsSmi("--format=csv,noheader,nounits"));

        node.host().xid(GPU_0, 48);
        node.awaitReached(hang);
        node.host().xid(GPU_1, 119);

        node.health().await(Reason.GPU_UNHEALTHY, "Xid 48", "Xid 119");
    }

    @Test
    void aFloodOfHarmlessAndForgedLinesCausesFewWritesAndNoGrowth(NodePool pool) throws IOException {
        var node = pool.node(Preset.HOST_DRIVER);
        var health = node.health();
        pool.policy("Container").set("health.action", "Quarantine").apply().awaitReady();
        health.await(Reason.NO_GPU_FAULT);
        // The first lines make the agent load and compile its parser.
        flood(node, 2);
        eventually(() -> assertThat(health.report().notices()).isNotEmpty());
        long pid = node.machine().agentPid().orElseThrow();
        long memory = residentKibibytes(pid);
        int writes = pool.lab().audit().writes(node.machine().agentUser()).size();

        flood(node, 100_000 / BATCH);
        throughout(() -> health.assertReason(Reason.NO_GPU_FAULT));
        node.host().xid(GPU_1, 119);

        health.await(Reason.GPU_UNHEALTHY, "Xid 119");
        assertThat(health.report().faults())
                .allMatch(fault -> fault.device().toString().equals(GPU_1));
        // A record of the kernel that has an Xid in its middle counts as damaged too.
        assertThat(health.report().skippedRecords()).isEqualTo(22 * (1 + BATCH / 5));
        assertThat(pool.lab().audit().writes(node.machine().agentUser())).hasSizeLessThanOrEqualTo(writes + 5);
        assertThat(node.machine().agentPid()).hasValue(pid);
        assertThat(residentKibibytes(pid) - memory)
                .as("growth in KiB, for 7 MiB of log")
                .isLessThan(4096);
    }

    @Test
    void tooManyFaultyNodesHaltQuarantinesAndRepairs(NodePool pool) {
        var nodes = pool.nodes(Preset.HOST_DRIVER.hardware(), Preset.HOST_DRIVER.hardware());
        var policy = pool.policy("Container")
                .set("health.action", "Quarantine")
                .apply()
                .awaitReady();
        nodes.get(0).host().xid(GPU_0, 48);
        nodes.get(0).health().awaitQuarantine();

        nodes.get(1).host().xid(GPU_0, 48);
        nodes.get(1).health().await(Reason.REPAIRS_HALTED, "spec.health.maxUnhealthy");
        policy.set("health.action", "Repair").apply().await(Reason.REPAIRS_HALTED, "spec.health.maxUnhealthy");

        throughout(() -> nodes.forEach(node -> node.health().assertResets(0, 0)));
        assertThat(nodes.get(0).view()).matches(NodeView::quarantined);
        assertThat(nodes.get(1).history()).noneMatch(NodeView::quarantined);

        policy.set("health.maxUnhealthy", 2).apply();

        nodes.forEach(node -> node.health().awaitRepaired("Reset Succeeded"));
        assertThat(pool.mostTaintedAtOnce()).isOne();
    }

    @Test
    void aFaultDuringTheSoakRollsTheCanaryBackAndAHealthySoakLetsTheRestFollow(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.CLEAN.hardware());
        var policy = pool.policy("Container")
                .set("driver.version", "580.126.32")
                .set("featureDiscovery.source", "None")
                .set("rollout.maxUnavailable", 2)
                .apply()
                .awaitReady();
        policy.set("driver.version", "580.126.33").set("rollout.soak", "1h").apply();
        eventually(() -> assertThat(nodes).anyMatch(FaultsIT::isSoaking));
        var canary = nodes.stream().filter(FaultsIT::isSoaking).findFirst().orElseThrow();
        var other = nodes.get(1 - nodes.indexOf(canary));
        other.await(Reason.WAITING_FOR_BUDGET, "canary", "stayed healthy for 1h");
        int writes = other.writes();

        canary.host().xid(GPU_0, 119);

        policy.await(Reason.ROLLOUT_HALTED, canary.name());
        eventually(() -> assertThat(canary.host().show().driverVersion()).isEqualTo("580.126.32"));
        canary.await(Reason.TRANSITION_FAILED, "Xid 119");
        canary.awaitReleased();
        assertThat(other.writes()).isEqualTo(writes);

        canary.host().service(GPU_0);
        canary.machine().reboot();
        canary.health().await(Reason.NO_GPU_FAULT);
        policy.set("driver.version", "580.126.34")
                .set("rollout.soak", "3s")
                .apply()
                .awaitReady();
        nodes.forEach(node -> assertThat(node.host().show().driverVersion()).isEqualTo("580.126.34"));
    }

    private static boolean isSoaking(TestNode node) {
        return node.health().report().soak() != null;
    }

    private static boolean hasCondition(NodeView view) {
        return view.node().getStatus().getConditions().stream()
                .anyMatch(condition -> condition.getType().equals("GpuHealthy"));
    }

    /** Each batch ends with one damaged line. */
    private static void flood(TestNode node, int batches) {
        var lines = IntStream.range(0, BATCH)
                .mapToObj(number -> switch (number % 5) {
                    case 0 -> LogLine.ofKernel(XID + "13, pid=" + number + ", name=python, Graphics Exception");
                    case 1 -> LogLine.ofKernel(XID + (200 + number % 700) + ", an error that no catalog knows");
                    case 2 -> LogLine.ofProcess(XID + "79, GPU has fallen off the bus.");
                    case 3 -> LogLine.ofKernel("Out of memory: Killed process " + number + " (" + XID + "48, )");
                    default -> LogLine.ofKernel("eth0: link is up, attempt " + number);
                })
                .toList();
        for (int i = 0; i < batches; i++) {
            node.host().log(lines);
            node.host().logDamaged(XID + "48, with no header");
        }
    }

    private static long residentKibibytes(long pid) throws IOException {
        var line = Files.readAllLines(Path.of("/proc/" + pid + "/status")).stream()
                .filter(each -> each.startsWith("VmRSS:"))
                .findAny()
                .orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }
}
