package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Event;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Draining the pods and VMs that use a node's GPUs. */
@Scenario
class DrainIT {
    @Test
    void aGpuPodIsEvictedOnceItsBudgetAllowsAndIsGoneBeforeThePause(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var job = pool.workloads().gpuPod(node).slowToStop();
        var bystander = pool.workloads().plainPod(node, "none");
        var budget = pool.workloads().protect(job);

        var policy = pool.takeOver()
                .apply()
                .await(
                        Reason.DRAIN_BLOCKED,
                        node.name(),
                        job.podName(),
                        budget.getMetadata().getName());
        job.assertRunning();
        assertThat(node.history()).allMatch(view -> view.taint().isEmpty());

        pool.client().resource(budget).delete();
        eventually(() -> assertThat(job.terminating()).isTrue());
        node.await(Reason.TRANSITIONING, job.podName());
        assertThat(node.history()).noneMatch(NodeView::hasJournal);
        assertThat(node.writes()).isZero();

        job.allowToStop();
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(job.pods()).isEmpty();
        bystander.assertRunning();
        assertThat(pool.lab().audit().writes(Lab.OPERATOR_USER))
                .filteredOn(
                        write -> write.resource().equals("pods") && write.name().equals(job.name()))
                .allMatch(write -> write.subresource().equals("eviction"))
                .extracting(AuditLog.Request::status)
                .contains(429, 201);
        assertThat(pool.events(job.name()))
                .extracting(Event::getMessage)
                .anyMatch(message -> message.contains(node.name()));
    }

    @Test
    @Tag("long")
    void atTheDrainTimeoutTheGrantIsWithdrawnAndTriedAgainLater(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var job = pool.workloads().gpuPod(node).slowToStop();
        var policy = pool.takeOver().set("rollout.drainTimeout", "3s");
        var statuses = policy.watch();
        policy.apply();

        eventually(() -> assertThat(node.history().stream()
                        .flatMap(view -> view.taint().stream())
                        .distinct())
                .as("grants")
                .hasSizeGreaterThan(1));
        assertThat(node.history().stream().dropWhile(NodeView::released)).anyMatch(NodeView::released);
        eventually(() -> assertThat(statuses.all())
                .flatMap(version -> version.getStatus().conditions())
                .anySatisfy(condition -> {
                    assertThat(condition.reason()).isEqualTo("DrainBlocked");
                    assertThat(condition.message()).contains(job.podName(), "drainTimeout");
                }));
        assertThat(job.terminating()).isTrue();
        assertThat(node.writes()).isZero();

        job.allowToStop();
        policy.awaitReady();
        node.assertAllOnVfio();
    }

    @Test
    @Tag("long")
    void localDataIsWaitedForAndPodsThatShareABudgetLeaveTogetherOrNotAtAll(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var name = node.name() + "-trainer";
        for (var pod : List.of("-0", "-1")) {
            pool.create("""
                    apiVersion: v1
                    kind: Pod
                    metadata: {name: %1$s%2$s, namespace: default, labels: {app: %1$s}}
                    spec:
                      nodeName: %3$s
                      containers: [{name: main, image: main, resources: {limits: {nvidia.com/gpu: 1}}}]
                      volumes: [{name: scratch, emptyDir: {}}, {name: data, hostPath: {path: /data}}]
                    """.formatted(name, pod, node.name()));
        }
        var trainers = new Workloads.App(pool, name);
        eventually(() -> assertThat(trainers.pods()).hasSize(2).allMatch(Readiness::isPodReady));
        var budget = pool.create("""
                apiVersion: policy/v1
                kind: PodDisruptionBudget
                metadata: {name: %1$s, namespace: default}
                spec: {minAvailable: 1, selector: {matchExpressions: [{key: app, operator: In, values: [%1$s]}]}}
                """.formatted(name));

        var policy = pool.takeOver().apply();
        node.await(Reason.DRAIN_BLOCKED, name + "-0", "add BarePods and LocalData to spec.rollout.alsoEvict");

        policy.set("rollout.alsoEvict", List.of("BarePods", "LocalData")).apply();
        node.await(Reason.DRAIN_BLOCKED, "budget " + name + " allows the eviction of 1 of the 2 pods");
        assertThat(trainers.pods()).hasSize(2).noneMatch(Pod::isMarkedForDeletion);

        pool.client().resource(budget).delete();
        policy.awaitReady();
        assertThat(trainers.pods()).isEmpty();
    }

    @Test
    void aVirtualMachineIsWaitedForAndNeverStopped(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var policy = pool.takeOver().apply().awaitReady();
        var vm = pool.workloads().virtualMachine(node);
        int writes = node.writes();

        policy.workload("Container").apply().await(Reason.WAITING_FOR_VIRTUAL_MACHINES, node.name(), vm.podName());
        throughout(vm::assertRunning);
        assertThat(node.writes()).isEqualTo(writes);

        vm.delete();
        policy.awaitReady();
        assertThat(node.drivers()).containsEntry(GPU_0, "nvidia").containsEntry(GPU_1, "nvidia");
    }
}
