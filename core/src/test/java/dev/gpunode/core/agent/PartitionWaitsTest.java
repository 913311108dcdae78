package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.plan.HostWrite;
import dev.gpunode.core.plan.Step;
import java.util.List;
import org.junit.jupiter.api.Test;

class PartitionWaitsTest {
    @Test
    void onlyASecondFailedResetAsksForAReboot() {
        var world = new AgentFixture().granted().until(Decision.Write.class::isInstance);
        var reset = new HostWrite.RunTool("reset it", "/", AgentFixture.GPU, "nvidia-smi", List.of("-r"));
        var step = new Step.Partition(Step.Partition.Work.RESET, AgentFixture.GPU, "", reset);
        world.tried.put(reset, new Writes.Result(world.now, "In use by another client", false));
        var first = world.journal().orElseThrow();
        var second = first.with(first.progress().afterFailure("could not reset it"));

        assertThat(new PartitionWaits(world.observed(), first, null).reboot(step))
                .isEmpty();
        assertThat(new PartitionWaits(world.observed(), second, null).reboot(step))
                .map(StatusReason::reason)
                .contains(Reason.REBOOT_REQUIRED);
    }
}
