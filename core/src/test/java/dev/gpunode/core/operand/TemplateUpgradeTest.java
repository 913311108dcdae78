package dev.gpunode.core.operand;

import static dev.gpunode.core.TestTargets.stack;
import static dev.gpunode.core.TestTargets.target;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A node runs version 1 of every template, and a new release has version 7. */
class TemplateUpgradeTest {
    private static final String IMAGES = "driver: {version: 580.1.2}, vgpuManager: {image: a/vgpu, version: 580.3.4}, ";

    private final TemplateVersions release = new TemplateVersions(kind -> 7);

    private static ResolvedTarget managed(String settings, Workload... workloads) {
        return target(IMAGES + settings, stack(Source.MANAGED), workloads);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            priority: 0            | [driver, toolkit, validator, device-plugin, feature-discovery]
            priority: 1            | [driver, toolkit]
            toolkit: {version: v9} | []
            restartedAt: today     | []
            """)
    void aNewTemplateAloneCausesNoDrain(String edit, String waiting) {
        var next = release.assign(managed("priority: 0", Workload.CONTAINER), managed(edit, Workload.CONTAINER));
        assertThat(release.waiting(next)).hasToString(waiting);
    }

    @Test
    void theFirstVgpuManagerIsReplacedBeforeAGpuIsPassedThrough() {
        var applied = managed("priority: 0", Workload.VGPU);
        assertThat(release.waiting(release.assign(applied, managed("priority: 1", Workload.VGPU))))
                .containsExactly(OperandKind.VGPU_MANAGER);
        assertThat(release.waiting(
                        release.assign(applied, managed("priority: 1", Workload.VGPU, Workload.PASSTHROUGH))))
                .isEmpty();
    }
}
