package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.PERSISTENCED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** MIG for containers, on cards that change their mode at once and on cards that need a reset. */
@Scenario
class MigIT {
    private static final String PREFIX = "nvidia.com/mig-";
    private static final Hardware AMPERE = Preset.MIG.hardware().withModel(CardModel.A100);

    @Test
    void aMixedGeometryFitsIsReadBackAndChangesOnlyWhenItCan(NodePool pool) {
        var node = pool.node(Preset.MIG);
        var stack = new NodeStack(pool, node);
        // It fits only with the largest instance in the upper half.
        var policy = pool.policy("Container").set("mig", Map.of("3g.40gb", 1, "2g.20gb", 1, "1g.10gb", 2));

        aSuccessMessageProvesNothing(node, policy);
        node.retry();
        policy.awaitReady();
        assertInstances(node, "1g.10gb", "1g.10gb", "2g.20gb", "3g.40gb");
        assertThat(stack.allocatable(PREFIX + "1g.10gb")).isEqualTo(4);
        assertThat(stack.allocatable(PREFIX + "3g.40gb")).isEqualTo(2);
        assertThat(stack.allocatable(NodeStack.GPU)).isZero();
        assertThat(node.gpuNode().getStatus().report().gpus().get(0).mig().offered())
                .containsAllEntriesOf(Map.of("1g.10gb", 7, "3g.40gb", 2, "7g.80gb", 1));

        var job = pool.workloads().gpuPod(node, PREFIX + "3g.40gb");
        whatDoesNotFitIsRefusedBeforeAnyEviction(node, policy);
        job.assertUndisturbed();

        policy.set("mig", Map.of("2g.20gb", 3))
                .set("migStrategy", "Single")
                .apply()
                .awaitReady();
        assertThat(job.pods()).isEmpty();
        assertInstances(node, "2g.20gb", "2g.20gb", "2g.20gb");
        assertThat(stack.allocatable(NodeStack.GPU)).isEqualTo(6);

        policy.unset("mig").unset("migStrategy").apply().awaitReady();
        assertThat(node.host().show().migMode().values()).containsOnly(false);
        assertThat(stack.allocatable(NodeStack.GPU)).isEqualTo(2);
    }

    @Test
    @Tag("long")
    void ampereAsksForOneRebootWhereItCannotBeResetAndIsResetWhereItCan(NodePool pool) {
        var node = pool.node(AMPERE.with(Hardware.Trait.NO_GPU_RESET));
        var modules = node.host().show().modules();

        var policy = pool.policy("Container").set("mig", Map.of("7g.40gb", 1)).apply();
        policy.await(Reason.REBOOT_REQUIRED, node.name(), "Not Supported");
        assertThat(node.host().show().migMode().values()).containsOnly(false);

        int writes = node.writes();
        node.host().replaceHardwareAtNextBoot(AMPERE);
        node.machine().reboot();
        policy.awaitReady();
        assertInstances(node, "7g.40gb");
        assertThat(node.requestsSince(writes))
                .as("the one reboot served both GPUs")
                .noneMatch(request -> request.runsSmi("-r"));

        // The host refuses a reset under the persistence daemon or nvidia_drm.
        policy.set("mig", Map.of()).apply().awaitReady();
        assertThat(node.host().show().migMode().values()).containsOnly(false);
        assertThat(node.requestsSince(writes))
                .filteredOn(request -> request.runsSmi("-r"))
                .hasSize(2);
        assertThat(node.host().show().services()).containsExactly(PERSISTENCED);
        assertThat(node.host().show().modules()).isEqualTo(modules);
    }

    private static void aSuccessMessageProvesNothing(TestNode node, TestPolicy policy) {
        node.host().setSmiLies(true);
        policy.apply();
        node.await(Reason.TRANSITION_FAILED, "MIG mode", "reported success, but does not show it");
        node.awaitReleased();
        assertThat(node.host().show().migMode().values()).containsOnly(false);
        node.host().setSmiLies(false);
    }

    private static void whatDoesNotFitIsRefusedBeforeAnyEviction(TestNode node, TestPolicy policy) {
        int writes = node.writes();
        int versions = node.history().size();
        for (var wanted : List.of(Map.of("1g.5gb", 1), Map.of("4g.40gb", 1, "2g.20gb", 2))) {
            policy.set("mig", wanted)
                    .apply()
                    .await(Reason.UNSUPPORTED_PROFILE, node.name(), "7x 1g.10gb", "2x 3g.40gb");
        }
        assertThat(node.writes()).isEqualTo(writes);
        assertThat(node.history().stream().skip(versions)).allMatch(NodeView::released, "released");
    }

    private static void assertInstances(TestNode node, String... profiles) {
        assertThat(node.host().show().mig()).isEqualTo(Map.of(GPU_0, List.of(profiles), GPU_1, List.of(profiles)));
    }
}
