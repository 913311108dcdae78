package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Time-slicing and MPS under running pods. */
@Scenario
@Tag("long")
class SharingIT {
    private static final String DAEMON = "mps-control-daemon";

    @Test
    void aChangeOfReplicasEvictsOnlyThePodsThatNoLongerFit(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var stack = new NodeStack(pool, node);
        var policy = sharing(pool, "TimeSlicing", 4).apply().awaitReady();
        var jobs = pool.workloads().gpuPods(node, 5);

        for (int replicas : List.of(6, 3)) {
            policy.set("sharing.replicas", replicas).apply().awaitReady();

            assertThat(stack.allocatable(GPU)).isEqualTo(2L * replicas);
            jobs.forEach(Workloads.App::assertUndisturbed);
        }

        policy.set("sharing.replicas", 2).apply().awaitReady();

        assertThat(stack.allocatable(GPU)).isEqualTo(4);
        assertThat(jobs)
                .filteredOn(job -> !job.pods().isEmpty())
                .hasSize(4)
                .allSatisfy(Workloads.App::assertUndisturbed);
        assertThat(node.writes()).isZero();
    }

    @Test
    void aLostGpuIsNotHiddenByTheReplicasOfTheOther(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        sharing(pool, "TimeSlicing", 4).apply().awaitReady();

        node.machine().setResource(GPU, 4);

        node.await(Reason.NOT_ADVERTISED, node.name(), "4x " + GPU, "8x " + GPU);
    }

    @Test
    void aDriverUpgradeDrainsEveryPodOnASharedGpu(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = sharing(pool, "TimeSlicing", 4)
                .set("driver.version", "570.195.03")
                .apply()
                .awaitReady();
        var jobs = pool.workloads().gpuPods(node, 4);
        var idle = pool.workloads().idleGpuPod(node);
        var bystander = pool.workloads().plainPod(node, "none");

        policy.set("driver.version", "580.126.20").apply().awaitReady();

        assertThat(jobs).allSatisfy(job -> assertThat(job.pods()).isEmpty());
        assertThat(idle.pods()).isEmpty();
        bystander.assertUndisturbed();
        assertThat(node.host().show().driverVersion()).isEqualTo("580.126.20");
        assertThat(new NodeStack(pool, node).allocatable(GPU)).isEqualTo(8);
    }

    @Test
    void theMpsDaemonStopsOnlyAfterItsClients(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var stack = new NodeStack(pool, node);
        var policy = sharing(pool, "Mps", 2)
                .set("validation.image", "example.com/cuda-test:1")
                .apply()
                .awaitReady();
        var job = pool.workloads().gpuPod(node);
        var daemon = stack.uid(DAEMON);
        assertThat(stack.allocatable(GPU)).isEqualTo(4);
        assertThat(node.host().show().exclusiveGpus()).containsExactly(GPU_0, GPU_1);

        policy.set("metricsExporter.source", "Managed")
                .set("sharing.failRequestsGreaterThanOne", false)
                .apply()
                .awaitReady();
        job.assertUndisturbed();
        assertThat(stack.uid(DAEMON)).isEqualTo(daemon);

        job.slowToStop();
        policy.set("sharing.replicas", 3).apply();
        eventually(() -> assertThat(job.terminating()).isTrue());
        throughout(() -> assertThat(stack.pod(DAEMON).getMetadata())
                .matches(pod -> pod.getUid().equals(daemon) && pod.getDeletionTimestamp() == null));
        job.allowToStop();
        policy.awaitReady();
        assertThat(stack.allocatable(GPU)).isEqualTo(6);

        policy.unset("sharing").apply().awaitReady();
        assertThat(stack.allocatable(GPU)).isEqualTo(2);
        assertThat(stack.pods()).doesNotContainKey(DAEMON);
        assertThat(node.host().show().exclusiveGpus()).isEmpty();
    }

    private static TestPolicy sharing(NodePool pool, String strategy, int replicas) {
        return pool.policy("Container").set("sharing.strategy", strategy).set("sharing.replicas", replicas);
    }
}
