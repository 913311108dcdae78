package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.DRIVER_ROOT;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.REGISTRY;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.kubelet.OperandContainer;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import dev.gpunode.lab.simulator.host.OperatingSystem.Layout;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A driver and a toolkit that gpunode runs, on hosts that have neither. Each test has a version, and so a DaemonSet, of its own. */
@Scenario
class ManagedStackIT {
    private static final String STARTUP_TAINT = "example.com/gpus-unverified";

    @Test
    void aCleanHostKeepsItsStartupTaintUntilItsGpusAreAdvertised(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        var waiting = keptOffByTheStartupTaint(pool, node);

        var policy = pool.policy("Container")
                .set("startupTaint", STARTUP_TAINT)
                .set("driver.source", "Host")
                .apply();
        node.await(Reason.HOST_DRIVER_MISSING, node.name(), "spec.driver.source: Managed");
        policy.set("driver.source", "Auto").apply();
        node.await(Reason.DRIVER_VERSION_REQUIRED, node.name(), "spec.driver.version");
        node.assertUntouched();
        assertThat(waiting.pod().getSpec().getNodeName()).isNull();

        policy.set("driver.version", "580.126.20")
                .set("metricsExporter.source", "Managed")
                .apply()
                .awaitReady();
        node.assertReason(Reason.CONVERGED, "580.126.20", "driver Managed", "toolkit Managed");
        assertThat(stack.pods().keySet())
                .containsExactly(
                        "device-plugin", "driver", "feature-discovery", "metrics-exporter", "toolkit", "validator");
        assertThat(stack.image("driver")).isEqualTo(REGISTRY + "/nvidia/driver:580.126.20-ubuntu24.04");
        assertThat(stack.file("/etc/containerd/conf.d/99-nvidia.toml")).contains("runtimes.nvidia");
        assertServes(stack, "580.126.20");
        waiting.awaitRunning();
        assertThat(node.history().stream()
                        .dropWhile(view -> !hasStartupTaint(view))
                        .filter(view -> !hasStartupTaint(view))
                        .findFirst())
                .hasValueSatisfying(
                        lifted -> assertThat(NodeStack.allocatable(lifted, GPU)).isEqualTo(2));
        assertNeverDisrupted(node);
    }

    @Test
    void aKilledDriverContainerRestartsWithoutDisturbingAGpuPod(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        pool.policy("Container").set("driver.version", "580.126.21").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        var driver = stack.uid("driver");
        int restarts = stack.restarts("driver");
        int asked = node.writes();
        stack.annotate("driver", OperandContainer.KILL, "now");
        eventually(() -> assertThat(stack.restarts("driver")).isGreaterThan(restarts));
        eventually(() -> assertThat(node.requestsSince(asked)).anyMatch(Request.RunScript.class::isInstance));
        eventually(() -> assertServes(stack, "580.126.21"));
        assertThat(node.requestsSince(asked))
                .anyMatch(Request.Kill.class::isInstance)
                .noneMatch(Request.UnloadModule.class::isInstance);
        job.assertUndisturbed();

        assertThat(stack.uid("driver")).isEqualTo(driver);
        assertNeverDisrupted(node);
    }

    @Test
    @Tag("long")
    void theSameDriverPodAndTheGpuPodReturnAfterAReboot(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        pool.policy("Container").set("driver.version", "580.126.22").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        var driver = stack.uid("driver");

        node.machine().reboot();

        eventually(() -> assertServes(stack, "580.126.22"));
        job.awaitRunning();
        assertThat(stack.uid("driver")).isEqualTo(driver);
        assertNeverDisrupted(node);
    }

    @Test
    @Tag("long")
    void eachOsGetsItsOwnDriverAndOneThatNothingNamesIsDeleted(NodePool pool) {
        var clean = Preset.CLEAN.hardware();
        var nodes = pool.nodes(
                clean.withGpuDriver(Hardware.GpuDriver.NOUVEAU).withOs(OperatingSystem.UBUNTU.withLayout(Layout.K3S)),
                clean.withOs(OperatingSystem.UBUNTU.named("rhel", "9.4").withRuntime("cri-o://1.34.1")));
        var ubuntu = new NodeStack(pool, nodes.get(0));
        var rhel = new NodeStack(pool, nodes.get(1));

        var policy = pool.policy("Container")
                .set("driver.version", "570.195.03")
                .set("featureDiscovery.source", "None")
                .set("rollout.maxUnavailable", 2)
                .apply()
                .awaitReady();
        assertThat(ubuntu.image("driver")).endsWith(":570.195.03-ubuntu24.04");
        assertThat(rhel.image("driver")).endsWith(":570.195.03-rhel9");
        assertThat(ubuntu.node().host().show().modules()).doesNotContain("nouveau");
        assertThat(ubuntu.file("/var/lib/rancher/k3s/agent/etc/containerd/conf.d/99-nvidia.toml"))
                .contains("runtimes.nvidia");
        assertThat(rhel.file("/etc/crio/crio.conf.d/99-nvidia.conf")).contains("runtimes.nvidia");
        var first = List.of(ubuntu.daemonSet("driver"), rhel.daemonSet("driver"));
        assertThat(first).doesNotHaveDuplicates();

        var job = pool.workloads().gpuPod(ubuntu.node());
        policy.set("driver.version", "595.91.07").apply().awaitReady();
        assertThat(job.pods()).isEmpty();
        nodes.forEach(node -> assertThat(node.host().show().driverVersion()).isEqualTo("595.91.07"));
        var sets = pool.client().apps().daemonSets().inNamespace(Lab.NAMESPACE);
        eventually(() -> assertThat(sets.list().getItems())
                .extracting(set -> set.getMetadata().getName())
                .doesNotContainAnyElementsOf(first)
                .contains(ubuntu.daemonSet("driver"), rhel.daemonSet("driver")));

        policy.set("rollout.maxFailures", 2);
        policy.set("driver.version", "600.10-broken").apply();
        for (var stack : List.of(ubuntu, rhel)) {
            stack.node().await(Reason.TRANSITION_FAILED, "600.10-broken", "rolled back to its previous state");
            eventually(() -> assertThat(stack.allocatable(GPU)).isEqualTo(2));
            assertThat(stack.node().host().show().driverVersion()).isEqualTo("595.91.07");
        }
    }

    private static Workloads.App keptOffByTheStartupTaint(NodePool pool, TestNode node) {
        node.edit(edited -> edited.getSpec().getTaints().add(new Taint("NoSchedule", STARTUP_TAINT, null, null)));
        var name = node.name() + "-waiting";
        pool.create("""
                apiVersion: v1
                kind: Pod
                metadata: {name: %1$s, namespace: default, labels: {app: %1$s}}
                spec:
                  nodeSelector: {kubernetes.io/hostname: %2$s}
                  containers: [{name: main, image: main}]
                """.formatted(name, node.name()));
        return new Workloads.App(pool, name);
    }

    private static boolean hasStartupTaint(NodeView view) {
        return view.taints().stream().anyMatch(taint -> taint.getKey().equals(STARTUP_TAINT));
    }

    private static void assertNeverDisrupted(TestNode node) {
        assertThat(node.history()).allMatch(view -> view.taint().isEmpty(), "never granted a disruption");
    }

    private static void assertServes(NodeStack stack, String driverVersion) {
        var host = stack.node().host().show();
        assertThat(host.driverVersion()).isEqualTo(driverVersion);
        assertThat(host.mounts()).containsOnlyOnce(DRIVER_ROOT, "/dev/pts");
        assertThat(stack.allocatable(GPU)).isEqualTo(2);
        stack.node().assertReason(Reason.CONVERGED);
    }
}
