package dev.gpunode.core.policy;

import static dev.gpunode.core.TestTargets.spec;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicyChangesTest {
    private final GpuNodePolicySpec before = spec("priority: 0");

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            rollout: {suspend: true}                | rollout.suspend               | NOTHING
            devicePlugin: {imagePullSecrets: [key]} | devicePlugin.imagePullSecrets | DAEMON_SETS
            devicePlugin: {version: v9}             | devicePlugin.version          | ADD_ONS
            priority: 1                             | priority                      | SELECTION
            workload: Passthrough                   | workload                      | GPUS
            mig: {1g.10gb: 7}                       | mig                           | GPUS
            driver: {precompiled: true}             | driver.precompiled            | DRIVER
            toolkit: {cdi: Enabled}                 | toolkit.cdi                   | DRIVER
            """)
    void anEditIsNamedAndClassified(String edit, String field, Disruption disruption) {
        var after = spec(edit);
        assertThat(PolicyChanges.between(before, after)).containsExactly(new FieldChange(field, disruption));
        assertThat(PolicyChanges.replacesDriver(
                        before.target().software(), after.target().software()))
                .isEqualTo(disruption == Disruption.DRIVER);
        assertThat(PolicyChanges.keepsGpuUses(before.target(), after.target()))
                .isEqualTo(disruption != Disruption.GPUS);
    }
}
