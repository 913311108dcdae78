package dev.gpunode.core.agent;

import static dev.gpunode.core.agent.AgentFixture.GPU;
import static dev.gpunode.core.agent.AgentFixture.LABEL;
import static dev.gpunode.core.agent.AgentFixture.OTHER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What the agent does with a spec that a later release wrote. */
class UnknownSpecTest {
    private final AgentFixture world = new AgentFixture().granted();

    private void assertReported(AgentReport report) {
        world.assertBlockedBy(Reason.UNKNOWN_SPEC_FIELD, "spec.later", "Upgrade the agent");
        assertThat(report.request()).isNull();
        assertThat(world.settle()).isEqualTo(report);
    }

    @Test
    void startsNothingEvenUnderAGrantUntilTheFieldHasGone() {
        world.unknownInSpec = List.of("spec.later");
        assertReported(world.settle());
        assertThat(world.written).isEmpty();
        world.unknownInSpec = List.of();
        assertThat(world.settle().converged()).isTrue();
        assertThat(world.drivers).containsOnly(entry(GPU, "vfio-pci"), entry(OTHER, "vfio-pci"));
    }

    @Test
    void finishesAnOpenJournal() {
        world.until(decision -> world.journal().isPresent());
        world.unknownInSpec = List.of("spec.later");
        assertReported(world.settle());
        assertThat(world.drivers).containsOnly(entry(GPU, "vfio-pci"), entry(OTHER, "vfio-pci"));
        assertThat(world.labels).containsEntry(LABEL, "custom");
        assertThat(world.journal()).isEmpty();
    }

    @Test
    void reappliesTheAppliedTargetAfterAReboot() {
        world.settle();
        world.unknownInSpec = List.of("spec.later");
        world.restartHost();
        assertReported(world.settle());
        assertThat(world.drivers).containsOnly(entry(GPU, "vfio-pci"), entry(OTHER, "vfio-pci"));
    }
}
