package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.AUDIO_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_0;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.GPU_1;
import static dev.gpunode.lab.e2e.scenarios.harness.TestNode.PERSISTENCED;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Event;
import org.junit.jupiter.api.Test;

/** Passthrough on a host whose GPUs are on the distribution's NVIDIA driver. */
@Scenario
class HostDriverIT {
    @Test
    void refusesThenTakesOverThroughARebootAndGivesEverythingBack(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER);
        var before = node.host().show();
        assertThat(before.services()).contains(PERSISTENCED);

        var policy = pool.policy("Passthrough").apply();
        String[] refusal = {node.name(), GPU_0, GPU_1, "580.82.07", "hostDriver: TakeOver", "remove the driver"};
        node.await(Reason.HOST_DRIVER_PRESENT, refusal);
        policy.await(Reason.HOST_DRIVER_PRESENT, refusal);
        assertThat(Condition.find(policy.get().getStatus().conditions(), "Stalled"))
                .get()
                .matches(Condition::isTrue);
        node.assertUntouched();

        var boot = node.view().bootId();
        policy.set("passthrough.hostDriver", "TakeOver").apply().awaitReady();
        node.assertAllOnVfio();
        assertThat(node.host().show().services()).doesNotContain(PERSISTENCED);
        assertThat(node.view()).matches(NodeView::released);
        assertThat(node.view().bootId()).isEqualTo(boot);

        node.machine().reboot();
        eventually(node::assertAllOnVfio);
        node.await(Reason.CONVERGED);
        assertThat(node.host().show().services()).doesNotContain(PERSISTENCED);

        policy.workload("Container").apply().awaitReady();
        var after = node.host().show();
        assertThat(after.drivers()).isEqualTo(before.drivers()).containsEntry(AUDIO_0, "snd_hda_intel");
        assertThat(after.otherDrivers()).isEqualTo(before.otherDrivers());
        assertThat(after.services()).isEqualTo(before.services());
        assertThat(after.modules()).containsAll(before.modules());
        assertThat(node.view()).matches(NodeView::released);

        eventually(() -> assertThat(pool.events(node.name()))
                .extracting(Event::getType, Event::getReason)
                .contains(
                        tuple("Warning", "HostDriverPresent"),
                        tuple("Normal", "Transitioning"),
                        tuple("Normal", "Converged")));
        eventually(() -> assertThat(pool.events(policy.name()))
                .filteredOn(event -> event.getReason().equals("HostDriverPresent"))
                .singleElement()
                .satisfies(event -> assertThat(event.getMessage()).contains(node.name())));
    }
}
