package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.Preset;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Whatever has a GPU open is named in the status, and never loses the GPU. */
@Scenario
@Tag("long")
class HoldersIT {
    @Test
    void aPodWithNoGpuRequestAHostServiceAndAMappingAreEachNamed(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var host = node.host();
        var exporter = pool.workloads().plainPod(node, "/dev/nvidia0");
        var policy = pool.takeOver().apply().await(Reason.DEVICE_IN_USE, node.name(), GPU_0, exporter.podName());
        exporter.assertRunning();

        int service = host.startProcess(HostProcess.service("telemetry", "gpu-poller", "/dev/nvidia1"));
        exporter.delete();
        node.await(Reason.DEVICE_IN_USE, GPU_1, "gpu-poller", "telemetry.service");

        int mapping = host.startProcess(
                HostProcess.service("render", "mapper", "/dev/nvidia0").onlyMapped());
        host.endProcess(service);
        node.await(Reason.DEVICE_IN_USE, GPU_0, "mapper", "render.service");
        node.assertUntouched();

        host.endProcess(mapping);
        policy.awaitReady();
        node.assertAllOnVfio();
    }

    @Test
    void aHolderThatArrivesDuringThePauseIsWaitedFor(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var slow = pool.workloads().slowOperand(node);
        var policy = pool.takeOver().apply();
        eventually(() -> assertThat(slow.terminating()).isTrue());

        int late = node.host().startProcess(HostProcess.service("late", "latecomer", "/dev/nvidia1"));
        slow.allowToStop();
        node.await(Reason.DEVICE_IN_USE, "latecomer", "late.service");
        assertThat(node.writes()).isZero();

        node.host().endProcess(late);
        policy.awaitReady();
        node.assertAllOnVfio();
    }

    @Test
    void restartingOrReplacingTheAgentUnderARunningVmWritesNothing(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = pool.policy("Passthrough").apply().awaitReady();
        var vm = pool.workloads().virtualMachine(node);
        int writes = node.writes();
        int versions = node.history().size();

        node.machine().killAgent();
        node.awaitAgent();
        var agentPods = pool.client()
                .pods()
                .inNamespace(Lab.NAMESPACE)
                .withLabel("app.kubernetes.io/name", "gpunode-agent")
                .withField("spec.nodeName", node.name());
        var old = agentPods.list().getItems().get(0);
        pool.client().resource(old).delete();
        eventually(() -> assertThat(pool.client().resource(old).get()).isNull());
        node.awaitAgent();

        policy.awaitReady();
        throughout(() -> assertThat(node.writes()).isEqualTo(writes));
        node.assertAllOnVfio();
        vm.assertRunning();
        assertThat(node.history().stream().skip(versions - 1)).allMatch(NodeView::released);
    }
}
