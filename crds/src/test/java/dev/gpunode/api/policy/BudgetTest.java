package dev.gpunode.api.policy;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BudgetTest {
    @ParameterizedTest
    @CsvSource({"25%,10,2", "1%,10,1", "100%,7,7"})
    void roundsAPercentageDownButNotToZero(String budget, int nodes, long allowed) {
        assertThat(Budget.parse(budget).outOf(nodes)).isEqualTo(allowed);
    }
}
