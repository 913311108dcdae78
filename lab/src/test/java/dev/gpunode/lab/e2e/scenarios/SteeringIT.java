package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The controls that an admin has over a rollout. */
@Scenario
class SteeringIT {
    private static final String OLD = "535.183.01";
    private static final String NEW = "535.216.03";
    private static final String ZONE = "Asia/Kathmandu";

    @Test
    void noDriverIsReplacedUntilEveryControlAllowsItAndABadOneStopsAtTheCanary(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.CLEAN.hardware());
        var first = nodes.get(0);
        var second = nodes.get(1);
        var policy = pool.policy("Container")
                .set("driver.version", OLD)
                .set("devicePlugin.source", "None")
                .set("featureDiscovery.source", "None")
                .set("rollout.maxUnavailable", 2)
                .apply()
                .awaitReady();
        var job = pool.workloads().gpuPod(second);
        var drivers = driverPods(nodes);

        policy.set("rollout.suspend", true)
                .set("driver.version", NEW + "-broken")
                .apply()
                .await(Reason.SUSPENDED);
        var booted = first.view().bootId();
        first.machine().reboot();
        eventually(() -> assertThat(first.gpuNode().getStatus().report())
                .matches(report -> !report.bootId().equals(booted) && report.serving() && report.request() != null));
        policy.set("rollout.suspend", false)
                .set("rollout.approval", "Manual")
                .set("rollout.approvedRevision", "stale")
                .apply();
        policy.await(Reason.AWAITING_APPROVAL, "approvedRevision");
        eventually(() -> assertThat(policy.get().getStatus().waiting())
                .hasSize(2)
                .allMatch(node -> node.reason() == Reason.AWAITING_APPROVAL && node.since() != null));
        policy.set("rollout.approvedRevision", policy.get().getStatus().revision())
                .set("rollout.windows", windowOpeningIn(3))
                .apply();
        policy.await(Reason.OUTSIDE_WINDOW, "The next opens at");
        assertThat(driverPods(nodes)).isEqualTo(drivers);
        assertThat(pool.nodeHistory()).allMatch(view -> view.taint().isEmpty());
        nodes.forEach(node -> assertThat(node.host().show().driverVersion()).isEqualTo(OLD));

        policy.set("rollout.windows", windowOpeningIn(-1)).apply();
        first.await(Reason.TRANSITION_FAILED, NEW + "-broken");
        second.await(Reason.ROLLOUT_HALTED, "maxFailures");
        eventually(() -> assertThat(policy.get().getStatus())
                .extracting("updatedNodes", "waitingNodes", "failedNodes")
                .containsExactly(0, 1, 1));
        eventually(() -> assertThat(first.host().show().driverVersion()).isEqualTo(OLD));
        job.assertRunning();

        policy.set("driver.version", NEW).apply().await(Reason.AWAITING_APPROVAL);
        second.annotate("gpunode.dev/hold", "true");
        second.await(Reason.SUSPENDED, "on hold");
        policy.set("rollout.approvedRevision", policy.get().getStatus().revision())
                .apply();
        first.await(Reason.CONVERGED, NEW);
        assertThat(second.history()).allMatch(view -> view.taint().isEmpty());
        second.annotate("gpunode.dev/hold", null);
        policy.awaitReady();
        assertThat(job.pods()).isEmpty();
        nodes.forEach(node -> assertThat(node.host().show().driverVersion()).isEqualTo(NEW));
    }

    @Test
    void everyKindOfUserIsFoundAndLeavesOnlyAsThePolicySays(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER).inService();
        var machine = pod(
                pool,
                node,
                "vm",
                "kubevirt.io: virt-launcher",
                "containers: [{name: c, image: c, resources: {limits: {example.com/quadro: 1}}}]");
        var gpuClaim = claimant(pool, node, "gpu.nvidia.com");
        var nicClaim = claimant(pool, node, "nic.example.com");
        var init = pod(
                pool,
                node,
                "init",
                "",
                "containers: [{name: c, image: c}], initContainers: [{name: i, image: i, resources: {limits: {nvidia.com/mig-1g.10gb: 1}}}]");
        setFinalizers(pool, init, "[\"example.com/checkpoint\"]");
        var policy = pool.takeOver().set("rollout.pods", "Wait").apply();
        node.await(Reason.WAITING_FOR_VIRTUAL_MACHINES, machine.podName());

        policy.set("rollout.virtualMachines", "Shutdown").apply();
        node.await(Reason.DRAIN_BLOCKED, gpuClaim.podName(), init.podName(), "pods is Wait");
        assertThat(List.of(machine, gpuClaim, init)).noneMatch(Workloads.App::terminating);

        policy.set("rollout.pods", "Evict").apply();
        node.await(Reason.DRAIN_BLOCKED, init.podName(), "example.com/checkpoint");
        assertThat(node.writes()).isZero();
        setFinalizers(pool, init, "null");
        policy.awaitReady();
        node.assertAllOnVfio();
        assertThat(machine.pods()).isEmpty();
        assertThat(gpuClaim.pods()).isEmpty();
        assertThat(nicClaim.terminating()).isFalse();
    }

    @Test
    @Tag("long")
    void aTransitionFinishesThoughAnotherPolicyTakesItsNodeOrItsPolicyIsDeleted(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER).inService();
        node.label(Workloads.NVSM, "custom");
        var hang = node.hangAtBind();
        var loser = pool.takeOver().apply();
        node.awaitReached(hang);
        var winner = pool.policy("Container")
                .set("priority", 1)
                .set("rollout.suspend", true)
                .apply();
        loser.await(Reason.NO_NODE_SELECTED);
        hang.release();
        node.await(Reason.SUSPENDED);
        node.assertAllOnVfio();

        loser.delete();
        var back = node.host().hang(request -> request.writesTo("nvidia/bind"));
        winner.set("rollout.suspend", false).apply();
        node.awaitReached(back);
        winner.delete();
        eventually(() -> assertThat(node.gpuNode().getSpec().assignment()).isNull());
        winner.await(Reason.LEAVING, node.name());
        back.release();
        eventually(() -> assertThat(winner.get()).isNull());
        node.await(Reason.NO_POLICY);
        node.awaitReleased();
        assertThat(node.drivers()).containsEntry(TestNode.GPU_0, "nvidia").containsEntry(TestNode.GPU_1, "nvidia");
        assertThat(node.view().labels()).containsEntry(Workloads.NVSM, "custom");
    }

    private static List<Map<String, String>> windowOpeningIn(int hours) {
        var start = LocalTime.now(ZoneId.of(ZONE)).plusHours(hours).truncatedTo(ChronoUnit.MINUTES);
        return List.of(Map.of("start", start.toString(), "duration", "2h", "timeZone", ZONE));
    }

    private static List<String> driverPods(List<TestNode> nodes) {
        return nodes.stream()
                .flatMap(node -> node.pods().stream())
                .filter(pod -> pod.getMetadata().getLabels().containsKey("operand.gpunode.dev/driver"))
                .map(pod -> pod.getMetadata().getUid())
                .toList();
    }

    private static Workloads.App claimant(NodePool pool, TestNode node, String driver) {
        var name = node.name() + "-" + driver.substring(0, 3);
        var claim = pool.create("""
                apiVersion: resource.k8s.io/v1
                kind: ResourceClaim
                metadata: {name: %s, namespace: default}
                spec: {devices: {requests: [{name: r, exactly: {deviceClassName: %s}}]}}
                """.formatted(name, driver));
        pool.client().resource(claim).subresource("status").patch(PatchContext.of(PatchType.JSON_MERGE), """
                {"status": {"allocation": {"devices": {"results": [{"request": "r", "driver": "%s", "pool": "p", "device": "d"}]}}}}
                """.formatted(
                        driver));
        return pod(
                pool,
                node,
                driver.substring(0, 3),
                "",
                "containers: [{name: c, image: c}], resourceClaims: [{name: r, resourceClaimName: " + name + "}]");
    }

    private static Workloads.App pod(NodePool pool, TestNode node, String kind, String label, String spec) {
        var name = node.name() + "-" + kind;
        pool.create("""
                apiVersion: v1
                kind: Pod
                metadata:
                  name: %1$s
                  namespace: default
                  labels: {app: %1$s, %2$s}
                  annotations: {lab.gpunode.dev/opens: none, cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
                spec: {nodeName: %3$s, %4$s}
                """.formatted(name, label, node.name(), spec));
        return new Workloads.App(pool, name);
    }

    private static void setFinalizers(NodePool pool, Workloads.App app, String json) {
        pool.client()
                .resource(app.pod())
                .patch(PatchContext.of(PatchType.JSON_MERGE), "{\"metadata\": {\"finalizers\": " + json + "}}");
    }
}
