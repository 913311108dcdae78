package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.api.parallel.Isolated;

/** A KubeVirt in the shared cluster decides whether any node with devices for VMs is Ready, so these run alone. */
@Scenario
@Isolated
@Execution(ExecutionMode.SAME_THREAD)
class KubeVirtIT {
    private static final String SPEC =
            "{configuration: {permittedHostDevices: {pciHostDevices: [{pciVendorSelector: '8086:1521', resourceName: example.com/nic}]}}}";
    private static final Map<String, Object> NIC =
            Map.of("pciVendorSelector", "8086:1521", "resourceName", "example.com/nic");

    @Test
    void namesWhatIsNotPermittedAndOnRequestKeepsOnlyItsOwnEntries(NodePool pool) throws IOException {
        var nodes = pool.nodes(Preset.MDEV.hardware(), Preset.VENDOR_VFIO.hardware());
        var policy = pool.policy("Vgpu")
                .set("vgpu", Map.of("L40-24Q", 2))
                .rule("indexes", 1, "Passthrough")
                .set("vgpuManager", Map.of("image", "example.com/vgpu-manager", "version", "580.105.06"));
        policy.apply().awaitReady();
        assertThat(Condition.find(policy.get().getStatus().conditions(), "KubeVirtPermitted"))
                .isEmpty();

        var standIn = new KubeVirtStandIn(pool);
        var kubeVirt = standIn.install(SPEC);
        standIn.startVirtHandler(nodes.get(1));
        Supplier<Map<String, List<Map<String, Object>>>> permitted =
                () -> kubeVirt.require().get("spec", "configuration", "permittedHostDevices");

        var mdev = nodes.get(0);
        eventually(
                () -> assertThat(Condition.find(policy.get().getStatus().conditions(), "KubeVirtPermitted"))
                        .hasValueSatisfying(
                                condition -> assertThat(condition.message())
                                        .contains(
                                                mdev.name(),
                                                "mediatedDevices: [{mdevNameSelector: \"NVIDIA L40-24Q\", resourceName: nvidia.com/NVIDIA_L40-24Q, externalResourceProvider: true}]")));
        assertThat(trueConditions(mdev))
                .contains("Ready", "DevicesBound", "DevicesAdvertised")
                .doesNotContain("KubeVirtPermitted", "KubeVirtKeepsVgpus");
        eventually(() -> assertThat(trueConditions(nodes.get(1)))
                .contains("DevicesBound")
                .doesNotContain("Ready", "DevicesAdvertised", "KubeVirtPermitted"));
        assertThat(permitted.get()).isEqualTo(Map.of("pciHostDevices", List.of(NIC)));

        policy.set("kubevirt.permitDevices", true).apply();
        nodes.forEach(
                node -> eventually(() -> assertThat(trueConditions(node)).contains("Ready", "KubeVirtPermitted")));
        assertThat(trueConditions(mdev)).contains("KubeVirtKeepsVgpus");
        assertThat(permitted.get().get("mediatedDevices"))
                .containsExactly(Map.of(
                        "mdevNameSelector",
                        "NVIDIA L40-24Q",
                        "resourceName",
                        "nvidia.com/NVIDIA_L40-24Q",
                        "externalResourceProvider",
                        true));
        assertThat(permitted.get().get("pciHostDevices"))
                .startsWith(NIC)
                .contains(Map.of(
                        "pciVendorSelector",
                        "10DE:26B5",
                        "resourceName",
                        "nvidia.com/VGPU_10DE_26B5",
                        "externalResourceProvider",
                        false));

        var all = permitted.get();
        mdev.label("pool", null);
        mdev.await(Reason.NO_POLICY);
        policy.set("rollout.maxFailures", 2).apply().awaitReady();
        assertThat(permitted.get()).isEqualTo(all);

        policy.set("kubevirt.permitDevices", false).apply();
        eventually(() -> assertThat(permitted.get()).isEqualTo(Map.of("pciHostDevices", List.of(NIC))));
        eventually(() ->
                assertThat(kubeVirt.require().getMetadata().getAnnotations()).isEmpty());
    }

    @Test
    @Tag("long")
    void getsLateDevicesAdvertisedUnderTheHyperConvergedOperator(NodePool pool) throws IOException {
        var first = pool.node(Preset.VENDOR_VFIO);
        var standIn = new KubeVirtStandIn(pool);
        var kubeVirt = standIn.install("{}");
        var owner = standIn.installOwner();
        standIn.startVirtHandler(first);
        var policy = pool.policy("Vgpu")
                .set("vgpu", Map.of("L40-24Q", 1))
                .set("kubevirt.permitDevices", true)
                .set("vgpuManager", Map.of("image", "example.com/vgpu-manager", "version", "580.105.06"));
        policy.apply().awaitReady();

        // This node makes its vGPUs after its virt-handler has scanned, and needs no new entry.
        policy.set("rollout.suspend", true).apply();
        var late = pool.node(Preset.VENDOR_VFIO);
        standIn.startVirtHandler(late);
        policy.set("rollout.suspend", false).apply();
        late.await(Reason.CONVERGED);
        policy.awaitReady();
        assertThat(owner.require().getMetadata().getGeneration()).isEqualTo(2);
        assertThat(owner.require().getMetadata().getAnnotations()).containsKey("gpunode.dev/permitted-devices");
        assertThat(kubeVirt.require().getMetadata().getAnnotations()).containsOnlyKeys("gpunode.dev/rescan");

        policy.set("vgpu", Map.of("L40-24Q", 2)).apply();
        for (var node : List.of(first, late)) {
            node.await(Reason.NOT_ADVERTISED, "2 of 4 nvidia.com/VGPU_10DE_26B5", "kubevirt.io=virt-handler");
            standIn.restartVirtHandler(node);
        }
        policy.awaitReady();
    }

    private static List<String> trueConditions(TestNode node) {
        return node.gpuNode().getStatus().conditions().stream()
                .filter(Condition::isTrue)
                .map(Condition::type)
                .toList();
    }
}
