package dev.gpunode.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.PastTransition;
import org.junit.jupiter.api.Test;

class WireNamesTest {
    @Test
    void anEnumIsSpelledAsInTheApi() {
        assertThat(WireNames.of(PastTransition.Outcome.ROLLED_BACK)).isEqualTo("RolledBack");
        assertThat(WireNames.of(Reason.NO_IOMMU)).isEqualTo("NoIommu");
    }
}
