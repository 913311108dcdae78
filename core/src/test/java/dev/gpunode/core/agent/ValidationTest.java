package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.OperandPod.Check;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

/** A node advertises its GPUs to containers only after a container has seen them. */
class ValidationTest {
    private static final String NVML_ERROR = "Failed to initialize NVML: Unknown Error";

    private final AgentFixture world = new AgentFixture();

    private void moveFromPassthroughToContainers(Function<String, Check> check) {
        world.granted().settle();
        world.check = check;
        world.assign(Workload.CONTAINER);
        world.grantRequest().settle();
    }

    private void assertRolledBack(String... said) {
        var report = world.settle();
        assertThat(report.history()).last().extracting("outcome").isEqualTo(Outcome.ROLLED_BACK);
        assertThat(report.failed()).containsExactly(world.assignment.revision());
        world.assertBlockedBy(Reason.VALIDATION_FAILED, said);
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
        assertThat(world.labels).containsEntry(AgentFixture.LABEL, "custom");
    }

    @Test
    void aContainerThatCannotUseTheGpusRollsTheNodeBack() {
        moveFromPassthroughToContainers(gpus -> new Check(1, "boot boot-1\n" + NVML_ERROR, false));

        assertRolledBack("node n", NVML_ERROR);
    }

    @Test
    void aContainerThatSeesOnlySomeGpusRollsTheNodeBack() {
        moveFromPassthroughToContainers(gpus -> new Check(0, "boot boot-1\n00000000:41:00.0", false));

        assertRolledBack("did not see GPU " + AgentFixture.OTHER);
    }

    @Test
    void aContainerThatNeverStartsRollsTheNodeBackAtTheDeadline() {
        moveFromPassthroughToContainers(gpus -> null);
        assertThat(world.journal()).isPresent();
        assertThat(world.markers).containsKey("runtime-ready").doesNotContainKey("toolkit-ready");

        world.now = world.journal().orElseThrow().progress().deadline().plusSeconds(1);

        assertRolledBack("did not start in time");
    }

    @Test
    void aResultFromBeforeTheRebootProvesNothing() {
        world.restartHost();

        assertThat(world.settle().converged()).isFalse();
        assertThat(world.markers).doesNotContainKey("toolkit-ready");

        world.checkAgain();

        assertThat(world.settle().converged()).isTrue();
        assertThat(world.markers).containsKey("toolkit-ready");
    }

    @Test
    void aFailureAfterARebootIsReportedAndKeepsThePluginFromStarting() {
        world.restartHost();
        world.check = gpus -> new Check(1, NVML_ERROR, false);
        world.checkAgain();

        world.settle();
        world.assertBlockedBy(Reason.VALIDATION_FAILED, "node n", NVML_ERROR);
        assertThat(world.report.serving()).isFalse();
        assertThat(world.markers).doesNotContainKey("toolkit-ready");
    }

    @Test
    void aGpuThatWasAwayDuringTheCheckIsCheckedAgainWithNoAdmin() {
        var usual = world.check;
        world.check = gpus -> {
            world.check = usual;
            return usual.apply(AgentFixture.GPU.toString());
        };
        world.checkAgain();

        assertThat(world.settle().converged()).isTrue();
        assertThat(world.report.history()).hasSize(2);
    }

    @Test
    void aGpuThatNoContainerSeesIsReportedAndTheOthersAreAdvertised() {
        var usual = world.check;
        world.check = gpus -> usual.apply(AgentFixture.GPU.toString());
        world.checkAgain();

        world.settle();
        world.assertBlockedBy(Reason.VALIDATION_FAILED, "did not see GPU " + AgentFixture.OTHER);
        assertThat(world.markers).containsKey("toolkit-ready");
    }
}
