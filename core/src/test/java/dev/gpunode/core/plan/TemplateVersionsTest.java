package dev.gpunode.core.plan;

import static dev.gpunode.core.operand.OperandKind.DEVICE_PLUGIN;
import static dev.gpunode.core.operand.OperandKind.DRIVER;
import static dev.gpunode.core.operand.OperandKind.FEATURE_DISCOVERY;
import static dev.gpunode.core.operand.OperandKind.TOOLKIT;
import static dev.gpunode.core.operand.OperandKind.VALIDATOR;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import dev.gpunode.core.plan.state.LastAppliedState;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A node runs version 1 of every template, and a new release has version 7. */
class TemplateVersionsTest extends PlanFixture {

    private final TemplateVersions release = new TemplateVersions(kind -> 7);

    private ResolvedTarget applied;

    @BeforeEach
    void aNodeWithAManagedDriver() {
        applied = unversioned(MANAGED);
    }

    private ResolvedTarget unversioned(String settings) {
        return target(settings).withTemplates(Map.of());
    }

    private List<OperandKind> replacedBy(String settings) {
        return Operand.allOf(release.assign(applied, unversioned(settings))).stream()
                .filter(operand -> !Operand.allOf(applied).contains(operand))
                .map(Operand::kind)
                .toList();
    }

    @Test
    void anUpgradeReplacesNothingAndLeavesEveryTemplateWaiting() {
        assertThat(replacedBy(MANAGED)).isEmpty();
        assertThat(release.waiting(applied))
                .containsExactly(DRIVER, TOOLKIT, VALIDATOR, DEVICE_PLUGIN, FEATURE_DISCOVERY);
    }

    @Test
    void aRevisionThatNeedsNoDrainLeavesTheDriverAndTheToolkitWaiting() {
        var edit = MANAGED + "\npriority: 1";

        assertThat(replacedBy(edit)).containsExactly(VALIDATOR, DEVICE_PLUGIN, FEATURE_DISCOVERY);
        assertThat(release.waiting(release.assign(applied, unversioned(edit)))).containsExactly(DRIVER, TOOLKIT);
    }

    @Test
    void aRevisionThatDrainsAnywayBringsEveryTemplate() {
        assertThat(release.waiting(release.assign(applied, unversioned(MANAGED + "\ntoolkit: {version: v9}"))))
                .isEmpty();
    }

    @Test
    void aRestartBringsEveryTemplateOnce() {
        var restarted = MANAGED + "\nrestartedAt: today";
        assertThat(release.waiting(release.assign(applied, unversioned(restarted))))
                .isEmpty();

        applied = unversioned(restarted);
        assertThat(replacedBy(restarted + "\npriority: 1")).doesNotContain(DRIVER, TOOLKIT);
        assertThat(replacedBy(MANAGED)).doesNotContain(DRIVER, TOOLKIT);
    }

    @Test
    void aFirstPassthroughGpuBringsTheGuardedVgpuManager() {
        var vgpus = "workload: Vgpu\nvgpu: {L40-8Q: 1}\nvgpuManager: {image: example.com/vgpu, version: 570.3.3}";
        host.gpu(SECOND, H100, null);
        past = new LastAppliedState(unversioned(vgpus), List.of(), List.of(), false, false);
        assertThat(OperandKind.VGPU_MANAGER.templateIn(target(vgpus.replace("8Q: 1", "8Q: 2"))))
                .contains(1);
        assertThat(OperandKind.VGPU_MANAGER.templateIn(target(vgpus + SECOND_FOR_VMS)))
                .contains(OperandKind.VGPU_MANAGER.templateVersion());
    }
}
