package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.core.TestTargets;
import java.util.Map;
import org.junit.jupiter.api.Test;

class UnmanagedTest {
    private static AgentFixture unmanaged(AgentFixture world) {
        world.assignment = Assignment.of("p", TestTargets.spec("workload: Unmanaged"));
        world.release();
        world.written.clear();
        return world;
    }

    private static AgentFixture passedThrough() {
        var world = new AgentFixture().granted();
        world.settle();
        return world;
    }

    @Test
    void anUnmanagedNodeAsksForNoGrantAndChangesNothing() {
        var world = new AgentFixture();
        var labels = Map.copyOf(world.labels);

        var report = unmanaged(world).settle();

        assertThat(report.request()).isNull();
        assertThat(report.converged()).isTrue();
        assertThat(report.applied().revision()).isEqualTo(world.assignment.revision());
        assertThat(world.labels).isEqualTo(labels);
        assertThat(world.written).isEmpty();
    }

    @Test
    void gpusThatWereTakenOverAreBackOnVfioAfterAReboot() {
        var world = unmanaged(passedThrough());
        world.settle();
        assertThat(world.written).isEmpty();

        world.restartHost();

        assertThat(world.settle().converged()).isTrue();
        assertThat(world.drivers.values()).containsOnly("vfio-pci");
    }

    @Test
    void aGpuThatAnAdminMovesIsLetGoForGood() {
        var world = unmanaged(passedThrough());
        world.settle();

        world.drivers.put(AgentFixture.GPU, "nvidia");

        assertThat(world.settle().converged()).isTrue();
        assertThat(world.written).isEmpty();
        world.restartHost();
        world.settle();
        assertThat(world.drivers).isEqualTo(Map.of(AgentFixture.GPU, "nvidia", AgentFixture.OTHER, "vfio-pci"));
    }
}
