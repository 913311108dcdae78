package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.DraView.ADDRESS;
import static dev.gpunode.lab.e2e.scenarios.harness.DraView.GPU_CLASS;
import static dev.gpunode.lab.e2e.scenarios.harness.DraView.MIG_CLASS;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.local.LabOptions;
import dev.gpunode.lab.e2e.scenarios.harness.DraView;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.OwnLab;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Changes and repairs on a node that uses DRA. */
@Scenario
@Tag("long")
class DraNodeIT {
    private static final Hardware HOST = Preset.HOST_DRIVER.hardware().withOs(DraView.WITH_CDI);

    @Test
    void splittingANodeEvictsEveryUserOfThatGpuAndNoOtherPod(NodePool pool) {
        var node = pool.node(HOST);
        var dra = new DraView(pool, node);
        var policy = onDra(pool).apply().awaitReady();
        var shared = dra.claim(GPU_CLASS, GPU_0);
        var sharers = List.of(dra.podWith(shared), dra.podWith(shared));
        var spared = List.of(dra.podOn(GPU_CLASS, GPU_1), dra.podOfAnotherDriver());

        policy.rule("addresses", GPU_0, "Passthrough")
                .set("passthrough.hostDriver", "TakeOver")
                .apply()
                .awaitReady();

        assertThat(node.drivers()).containsEntry(GPU_0, TestNode.VFIO).containsEntry(GPU_1, "nvidia");
        assertThat(dra.published(ADDRESS)).containsExactly(GPU_1);
        assertThat(sharers).allMatch(app -> app.pods().isEmpty());
        spared.forEach(Workloads.App::assertUndisturbed);

        policy.unset("gpus").unset("passthrough").apply().awaitReady();

        assertThat(dra.published(ADDRESS)).containsExactly(GPU_0, GPU_1);
        spared.forEach(Workloads.App::assertUndisturbed);
    }

    @Test
    void aNewMigLayoutIsPublishedAndARepairRebuildsIt(NodePool pool) {
        var node = pool.node(Preset.MIG.hardware().withOs(DraView.WITH_CDI));
        var dra = new DraView(pool, node);
        var policy = onDra(pool)
                .set("health.action", "Repair")
                .set("mig", Map.of("7g.80gb", 1))
                .apply()
                .awaitReady();
        var first = dra.podOn(MIG_CLASS, GPU_0);

        policy.set("mig", Map.of("3g.40gb", 2)).apply().awaitReady();

        assertThat(first.pods()).isEmpty();
        assertThat(dra.published("profile")).hasSize(4).containsOnly("3g.40gb");
        var victim = dra.podOn(MIG_CLASS, GPU_0);
        var spared = dra.podOn(MIG_CLASS, GPU_1);

        node.host().xid(GPU_0, 48);

        node.health().awaitRepaired("Reset Succeeded");
        node.health().assertResets(1, 0);
        assertThat(victim.pods()).isEmpty();
        spared.assertUndisturbed();
        dra.podOn(MIG_CLASS, GPU_0);
    }

    @Test
    void withoutDeviceTaintsTheNodeIsQuarantinedAndARebootRepairsIt(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var dra = new DraView(pool, node);
        var policy = onDra(pool)
                .set("driver.version", "580.126.41")
                .set("health.action", "Quarantine")
                .apply()
                .awaitReady();
        var job = dra.podOn(GPU_CLASS, GPU_1);

        node.host().xid(GPU_0, 79);

        node.health().awaitQuarantine();
        job.assertUndisturbed();

        policy.set("health.action", "Repair").set("rollout.reboots", "Allowed").apply();

        node.health().awaitRepaired("RebootToRepair Succeeded");
        assertThat(job.pods()).isEmpty();
        assertThat(dra.published(ADDRESS)).containsExactly(GPU_0, GPU_1);
        var survivor = dra.podOn(GPU_CLASS, GPU_0);

        node.machine().reboot();

        survivor.awaitRunning();
        node.await(Reason.CONVERGED);
        assertThat(node.health().reboots()).isEqualTo(2);
    }

    @Test
    void deviceTaintsAndExtendedResourcesAreUsedWhereTheClusterHasThem() {
        var options = LabOptions.of(NodePool.dist())
                .withFeatureGates(List.of("DRADeviceTaints=true", "DRAExtendedResource=true"));
        OwnLab.run("dra-features", options, lab -> {
            var pool = lab.addPool();
            var foreign = pool.create("""
                    apiVersion: resource.k8s.io/v1
                    kind: DeviceClass
                    metadata: {name: mig.nvidia.com, labels: {app.kubernetes.io/managed-by: Helm}}
                    spec: {selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type != 'gpu'"}}]}
                    """);
            var node = pool.node(HOST);
            var dra = new DraView(pool, node);
            var policy = pool.policy("Container")
                    .set("health.action", "Quarantine")
                    .apply()
                    .awaitReady();
            pool.workloads().gpuPod(node);
            assertThat(policy.set("allocation", "Dra").plan())
                    .contains("via DRA")
                    .doesNotContain("DRAExtendedResource");
            policy.apply().awaitReady();

            onlyTheFaultyGpuIsQuarantined(node, dra, policy);

            var unchanged = dra.podWithLimit();
            assertThat(unchanged.pod().getStatus().getExtendedResourceClaimStatus())
                    .isNotNull();
            policy.unset("allocation").apply().awaitReady();
            assertThat(unchanged.pods()).isEmpty();
            assertThat(pool.client().resource(foreign).require().getMetadata()).isEqualTo(foreign.getMetadata());
        });
    }

    private static void onlyTheFaultyGpuIsQuarantined(TestNode node, DraView dra, TestPolicy policy) {
        Supplier<List<String>> tainted =
                () -> dra.get("/apis/resource.k8s.io/v1alpha3/devicetaintrules").findValuesAsText("device");

        node.host().xid(GPU_0, 119);

        eventually(() -> assertThat(tainted.get()).containsExactly("gpu-0"));
        var spared = dra.podWithLimit();
        var waiting = dra.startPodOn(GPU_CLASS, GPU_0);
        throughout(() -> assertThat(waiting.pod().getSpec().getNodeName()).isNull());

        policy.set("health.action", "Repair").apply();

        node.health().awaitRepaired("Reset Succeeded");
        waiting.awaitRunning().delete();
        assertThat(tainted.get()).isEmpty();
        spared.assertUndisturbed();
        assertThat(node.history()).noneMatch(NodeView::quarantined);
    }

    private static TestPolicy onDra(NodePool pool) {
        return pool.policy("Container").set("allocation", "Dra");
    }
}
