package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.plan.HostWrite;
import dev.gpunode.core.plan.Step;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Reason;
import java.util.List;
import org.junit.jupiter.api.Test;

class DivisionWaitsTest {
    @Test
    void onlyASecondFailedResetAsksForAReboot() {
        var world = new World().granted().until(Decision.Write.class::isInstance);
        var reset = new HostWrite.RunTool("reset it", "/", World.GPU, "nvidia-smi", List.of("-r"));
        var step = new Step.Divide(Step.Divide.Work.RESET, World.GPU, "", reset);
        world.tried.put(reset, new Writes.Result(world.now, "In use by another client", false));
        var first = world.journal().orElseThrow();
        var second = first.with(first.progress().afterFailure("could not reset it"));

        assertThat(new DivisionWaits(world.facts(), first, null).reboot(step)).isEmpty();
        assertThat(new DivisionWaits(world.facts(), second, null).reboot(step))
                .map(Finding::reason)
                .contains(Reason.REBOOT_REQUIRED);
    }
}
