package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.DraView.ADDRESS;
import static dev.gpunode.lab.e2e.scenarios.harness.DraView.GPU_CLASS;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventuallyAfter;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.DraView;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** From the device plugin to DRA, and back. */
@Scenario
class DraSwitchIT {
    private static final Hardware HOST = Preset.HOST_DRIVER.hardware().withOs(DraView.WITH_CDI);

    @Test
    void aNodeMovesToDraTakesADriverUpgradeAndMovesBackBesideOneThatStays(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.HOST_DRIVER.hardware());
        var node = nodes.get(0);
        var stack = new NodeStack(pool, node);
        var dra = new DraView(pool, node);
        var other = pool.policy("Container").onlyFor(nodes.get(1)).apply();
        var policy = pool.policy("Container")
                .onlyFor(node)
                .set("driver.version", "580.126.41")
                .apply()
                .awaitReady();
        other.awaitReady();
        var bystander = pool.workloads().gpuPod(nodes.get(1));
        var job = pool.workloads().gpuPod(node);
        assertThat(policy.set("allocation", "Dra").plan()).contains("via DRA", job.podName(), "DRAExtendedResource");

        policy.apply().awaitReady();

        assertThat(job.pods()).isEmpty();
        assertThat(stack.pods()).containsKey("dra-driver").doesNotContainKey("device-plugin");
        assertThat(stack.allocatable(NodeStack.GPU)).isZero();
        assertThat(dra.published(ADDRESS)).containsExactly(GPU_0, GPU_1);
        assertThat(dra.hasCheckedAClaim()).isTrue();
        var before = dra.podOn(GPU_CLASS, GPU_0);

        policy.set("driver.version", "580.126.42").apply().awaitReady();

        assertThat(before.pods()).isEmpty();
        assertThat(dra.published("driverVersion")).containsExactly("580.126.42", "580.126.42");
        var after = dra.podOn(GPU_CLASS, GPU_1);

        policy.unset("allocation").apply().awaitReady();

        assertThat(after.pods()).isEmpty();
        assertThat(stack.pods()).containsKey("device-plugin").doesNotContainKey("dra-driver");
        assertThat(stack.allocatable(NodeStack.GPU)).isEqualTo(2);
        dra.assertProvidersTookTurns();
        bystander.assertUndisturbed();
        assertThat(nodes.get(1).history()).allMatch(view -> view.taint().isEmpty(), "never tainted");
    }

    @ParameterizedTest
    @CsvSource({"broken, dra-driver", "silent, no complete pool", "partial, 1 of the 2", "faulty, ResourceClaim"})
    @Tag("long")
    void aDraDriverThatDoesNotWorkIsRolledBackAndHaltsTheRollout(String keyword, String said, NodePool pool) {
        var nodes = pool.nodes(HOST, HOST);
        var views = nodes.stream().map(node -> new DraView(pool, node)).toList();
        var policy = pool.policy("Container")
                .set("featureDiscovery.source", "None")
                .apply()
                .awaitReady();

        policy.set("allocation", "Dra")
                .set("draDriver.version", "v0.5.0-" + keyword)
                .set("rollout.transitionTimeout", "45s")
                .apply();

        // A driver that is ready is restarted twice, a minute apart, and then has two minutes more.
        eventuallyAfter(
                Duration.ofMinutes(4),
                () -> assertThat(pool.nodeHistory())
                        .anyMatch(view -> view.journal()
                                .filter(journal -> journal.progress().rollingBack())
                                .isPresent()));
        policy.await(Reason.ROLLOUT_HALTED);
        var canary = nodes.stream()
                .filter(node ->
                        node.history().stream().anyMatch(view -> view.taint().isPresent()))
                .toList();
        assertThat(canary).hasSize(1);
        canary.get(0)
                .await(
                        keyword.equals("faulty") ? Reason.VALIDATION_FAILED : Reason.TRANSITION_FAILED,
                        said,
                        "rolled back");
        canary.get(0).awaitReleased();
        for (var node : nodes) {
            var stack = new NodeStack(pool, node);
            eventually(() -> assertThat(stack.allocatable(NodeStack.GPU)).isEqualTo(2));
            assertThat(stack.pods()).containsOnlyKeys("device-plugin", "validator");
        }
        views.get(nodes.indexOf(canary.get(0))).assertProvidersTookTurns();
    }

    @Test
    @Tag("long")
    void theDraDriverStaysUntilTheLastClaimHolderHasGoneEvenIfTheAgentIsKilled(NodePool pool) {
        var node = pool.node(HOST);
        var stack = new NodeStack(pool, node);
        var dra = new DraView(pool, node);
        var policy = pool.policy("Container").set("allocation", "Dra").apply().awaitReady();
        var job = dra.podOn(GPU_CLASS, GPU_0).slowToStop();

        policy.set("draDriver.version", "v0.5.1").apply().awaitReady();
        assertThat(stack.image("dra-driver")).endsWith(":v0.5.1");
        job.assertUndisturbed();
        var plugin = stack.uid("dra-driver");
        var operand = pool.workloads().slowOperand(node);

        policy.unset("allocation").unset("draDriver").apply();

        eventually(() -> assertThat(job.terminating()).isTrue());
        node.machine().killAgent();
        throughout(() -> assertThat(stack.uid("dra-driver")).isEqualTo(plugin));
        job.allowToStop();
        eventually(() -> assertThat(node.view().hasJournal()).isTrue());
        node.machine().killAgent();
        operand.allowToStop();
        policy.awaitReady();
        assertThat(job.pods()).isEmpty();
        dra.assertProvidersTookTurns();
    }

    @Test
    @Tag("long")
    void anOldDriverAndARuntimeWithoutCdiAreRefusedBeforeAnyEviction(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.HOST_DRIVER.hardware());
        var policies = List.of(
                pool.policy("Container")
                        .onlyFor(nodes.get(0))
                        .set("driver.version", "570.195.41")
                        .apply(),
                pool.policy("Container").onlyFor(nodes.get(1)).apply());
        policies.forEach(TestPolicy::awaitReady);
        var jobs = nodes.stream().map(pool.workloads()::gpuPod).toList();

        policies.forEach(policy -> policy.set("allocation", "Dra").apply());

        nodes.get(0).await(Reason.DRIVER_TOO_OLD, nodes.get(0).name(), "570.195.41", "spec.driver.version");
        nodes.get(1).await(Reason.CDI_UNAVAILABLE, nodes.get(1).name(), "enable_cdi");
        jobs.forEach(Workloads.App::assertUndisturbed);
        assertThat(pool.mostTaintedAtOnce()).isZero();
    }
}
