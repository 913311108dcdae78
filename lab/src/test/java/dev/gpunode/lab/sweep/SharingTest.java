package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashSet;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A change of the sharing evicts exactly the pods that it must. The sweep's own rules set only an upper limit. */
class SharingTest {
    @ParameterizedTest(name = "{0} to {1} keeps {3} of {2} pods")
    @CsvSource({
        "HOST_CONTAINERS, SLICED_BY_4, 1, 1",
        "SLICED_BY_2, SLICED_BY_4, 3, 3",
        "SLICED_BY_4, SLICED_BY_3, 5, 5",
        "SLICED_BY_4, SLICED_BY_2, 5, 4",
        "SLICED_BY_4, SLICED_AND_RENAMED, 5, 0",
        "SLICED_BY_4, HOST_CONTAINERS, 5, 0",
        "HOST_CONTAINERS, MPS_BY_2, 1, 0",
        "MPS_BY_2, MPS_BY_4, 3, 0",
        "MPS_BY_2, SLICED_BY_2, 3, 0"
    })
    void aChangeKeepsThePodsThatStillFit(Target from, Target to, int pods, int kept) {
        var world = new RecordedStart(Fleet.SHARED, 1, from, RolloutSettings.ONE_BY_ONE, false).world(1, true, null);
        var kubelet = world.nodes.get(0).kubelet;
        kubelet.wake();
        world.time.pass(Timeline.MINUTE);
        var before = new HashSet<>(kubelet.devices.given().keySet());
        assertThat(before).hasSize(pods);

        world.apply(to, RolloutSettings.ONE_BY_ONE);
        world.settle();

        assertThat(new Verdict(world).check(any -> Set.of())).isTrue();
        before.retainAll(kubelet.devices.given().keySet());
        assertThat(before).hasSize(kept);
    }
}
