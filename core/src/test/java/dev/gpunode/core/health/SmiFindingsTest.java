package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.host.Fabric;
import java.time.Instant;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SmiFindingsTest {
    private static final PciAddress GPU = PciAddress.parse("41:00.0");
    private static final Instant LATER = Instant.EPOCH.plus(SmiFindings.GRACE_PERIOD);

    private static SmiFindings after(
            SmiFindings before, SmiCondition condition, boolean holds, Fabric.Manager manager, Instant now) {
        return before.next(Map.of(GPU, new SmiAnswer(Map.of(condition, holds))), manager, now);
    }

    @ParameterizedTest
    @EnumSource(names = {"HUNG", "FABRIC_NOT_READY"})
    void aConditionThatMayPassIsAFindingOnlyAfterItHasLastedForMinutes(SmiCondition condition) {
        var first = after(SmiFindings.NONE, condition, true, Fabric.Manager.RUNNING, Instant.EPOCH);
        var second = after(first, condition, true, Fabric.Manager.RUNNING, LATER.minusSeconds(1));
        assertThat(second.present()).isEmpty();
        assertThat(second.absent()).isEmpty();
        assertThat(second.showsTrouble()).isTrue();
        assertThat(after(second, condition, true, Fabric.Manager.RUNNING, LATER).present())
                .containsExactly(condition.on(GPU));

        var passed = after(second, condition, false, Fabric.Manager.RUNNING, LATER);
        assertThat(passed.absent()).containsExactly(condition.on(GPU).key());
        assertThat(after(passed, condition, true, Fabric.Manager.RUNNING, LATER).present())
                .isEmpty();
    }

    @ParameterizedTest
    @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "RUNNING")
    void aGpuOutsideTheFabricIsNotFaultyWithoutFabricManager(Fabric.Manager manager) {
        var first = after(SmiFindings.NONE, SmiCondition.FABRIC_NOT_READY, true, manager, Instant.EPOCH);
        var second = after(first, SmiCondition.FABRIC_NOT_READY, true, manager, LATER);
        assertThat(second.present()).isEmpty();
        assertThat(second.absent()).hasSize(manager == Fabric.Manager.UNKNOWN ? 0 : 1);
        assertThat(after(second, SmiCondition.FABRIC_NOT_READY, true, Fabric.Manager.RUNNING, LATER)
                        .present())
                .isEmpty();
    }

    @Test
    void anyOtherConditionCountsAtOnceAndOnlyOneThatCanEndIsWatchedClosely() {
        var pending = after(SmiFindings.NONE, SmiCondition.ROW_REMAP_PENDING, true, Fabric.Manager.NOT_NEEDED, LATER);
        var failed = after(pending, SmiCondition.ROW_REMAP_FAILED, true, Fabric.Manager.NOT_NEEDED, LATER);
        assertThat(pending.present()).extracting(Finding::faultClass).containsExactly(FaultClass.RESET);
        assertThat(pending.showsTrouble()).isTrue();
        assertThat(failed.present()).extracting(Finding::faultClass).containsExactly(FaultClass.SERVICE);
        assertThat(failed.absent()).as("what the answer leaves out is unknown").isEmpty();
        assertThat(failed.showsTrouble()).isFalse();
    }
}
