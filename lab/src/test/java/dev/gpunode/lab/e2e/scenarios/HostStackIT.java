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
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import dev.gpunode.lab.simulator.host.OperatingSystem.Layout;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Containers on hosts that have their own driver and toolkit. */
@Scenario
class HostStackIT {
    private static final String DISCOVERED = "feature.node.kubernetes.io/pci-10de.present";

    @Test
    void theExampleAdvertisesTheGpusWithoutChangingTheHost(NodePool pool) throws IOException {
        var node = pool.node(Preset.HOST_DRIVER);
        var stack = new NodeStack(pool, node);
        var before = node.host().show();
        var containerd = stack.file("/etc/containerd/config.toml");

        node.label("pool", "pods");
        pool.create(Files.readString(Path.of(System.getProperty("gpunode.source"), "examples/container.yaml")));
        node.await(Reason.CONVERGED, "580.82.07", "driver Host", "toolkit Host", "CDI off");
        assertThat(stack.allocatable(GPU)).isEqualTo(2);
        assertThat(stack.pods().keySet()).containsExactly("device-plugin", "feature-discovery", "validator");
        assertThat(stack.env("device-plugin")).contains("DEVICE_LIST_STRATEGY=envvar");
        assertThat(stack.file("/etc/containerd/config.toml")).isNotEmpty().isEqualTo(containerd);
        assertThat(node.host().show()).isEqualTo(before);
        assertThat(node.writes()).isZero();
    }

    @Test
    @Tag("long")
    void losingTheFeatureLabelDisturbsNoPod(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var stack = new NodeStack(pool, node);
        pool.policy("Container").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        var plugin = stack.uid("device-plugin");
        var agent = node.machine().agentPid();
        node.label(DISCOVERED, null);
        throughout(() -> {
            node.assertReason(Reason.CONVERGED);
            job.assertRunning();
            assertThat(stack.uid("device-plugin")).isEqualTo(plugin);
        });
        assertThat(node.machine().agentPid()).isEqualTo(agent);
        assertThat(node.writes()).isZero();
    }

    @Test
    @Tag("long")
    void readyShowsAnUnadvertisedOrLostGpuWithinThirtySeconds(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var stack = new NodeStack(pool, node);
        pool.policy("Container").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);

        showsInTime(() -> node.machine().setResource(GPU, 0), node, Reason.NOT_ADVERTISED, "0 of the 2");
        node.machine().setResource(GPU, 2);
        node.await(Reason.CONVERGED);

        showsInTime(() -> node.host().dropOffBus(GPU_1), node, Reason.DEVICE_MISSING, GPU_1);
        eventually(() -> assertThat(stack.allocatable(GPU)).isOne());
        job.assertRunning();
        assertThat(node.writes()).isZero();
    }

    @Test
    @Tag("long")
    void unusualHostsAreUnderstoodAndWhatTheyCannotDoIsRefusedByName(NodePool pool) {
        var elsewhere = OperatingSystem.UBUNTU.withKubeletRoot("/var/data/kubelet");
        var host = Preset.HOST_DRIVER.hardware();
        var nodes = pool.nodes(
                host.withOs(elsewhere
                        .named("talos", "v1.11.3")
                        .withLayout(Layout.TALOS)
                        .withRuntime("containerd://2.1.4")
                        .withCdiSpecs()),
                host.withOs(elsewhere.named("cos", "121").withLayout(Layout.COS))
                        .withNvSwitch());
        var talos = new NodeStack(pool, nodes.get(0));
        var cos = new NodeStack(pool, nodes.get(1));

        var policy = pool.policy("Container")
                .set("driver.source", "Managed")
                .set("driver.version", "580.126.20")
                .set("rollout.maxUnavailable", 2)
                .apply();
        for (var node : nodes) {
            node.await(Reason.HOST_DRIVER_PRESENT, node.name(), "580.82.07", "spec.driver.source: Host");
            node.assertUntouched();
        }

        policy.set("driver.source", "Auto").apply();
        nodes.forEach(node -> node.await(Reason.CONVERGED));

        policy.set("hostPaths.kubeletRoot", elsewhere.kubeletRoot()).apply().awaitReady();
        assertThat(talos.file("/run/nvidia/validations/driver-ready").lines())
                .contains("NVIDIA_DRIVER_ROOT=/usr/local");
        assertThat(talos.env("device-plugin")).contains("CDI_ENABLED=true");
        assertThat(cos.file("/run/nvidia/validations/driver-ready").lines())
                .contains("NVIDIA_DRIVER_ROOT=/home/kubernetes/bin/nvidia");
        for (var stack : List.of(talos, cos)) {
            assertThat(stack.allocatable(GPU)).isEqualTo(2);
            assertThat(stack.pods().keySet()).containsExactly("device-plugin", "feature-discovery", "validator");
            assertThat(stack.node().writes()).isZero();
        }

        var job = pool.workloads().gpuPod(cos.node());
        policy.rule("addresses", GPU_0, "Passthrough")
                .set("passthrough.hostDriver", "TakeOver")
                .apply();
        cos.node().await(Reason.UNSUPPORTED_PROFILE, GPU_0, "NVSwitch");
        talos.node().await(Reason.CONVERGED, "on vfio-pci");
        job.assertRunning();
        assertThat(cos.node().writes()).isZero();
    }

    static void showsInTime(Runnable fault, TestNode node, Reason reason, String... said) {
        var start = Instant.now();
        fault.run();
        node.await(reason, said);
        assertThat(Duration.between(start, Instant.now()))
                .as("time until %s", reason)
                .isLessThan(Duration.ofSeconds(30));
    }
}
