package dev.gpunode.core.plan;

import static dev.gpunode.core.operand.OperandKind.DEVICE_PLUGIN;
import static dev.gpunode.core.operand.OperandKind.DRIVER;
import static dev.gpunode.core.operand.OperandKind.FEATURE_DISCOVERY;
import static dev.gpunode.core.operand.OperandKind.TOOLKIT;
import static dev.gpunode.core.operand.OperandKind.VALIDATOR;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.HostTree;
import dev.gpunode.agent.host.MountedFiles;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A node runs version 1 of every template, and a new release has version 7. */
class TemplateVersionsTest {
    private static final String DRIVER_580 = "driver: {version: 580.126.20}";

    private final TemplateVersions release = new TemplateVersions(kind -> 7);

    @TempDir
    Path root;

    private ResolvedTarget applied;

    @BeforeEach
    void aNodeWithAManagedDriver() {
        new HostTree(root)
                .device("0000:41:00.0", "10de:2330", "030200", null, 14)
                .file("etc/os-release", "ID=ubuntu\nVERSION_ID=24.04");
        applied = target(DRIVER_580);
    }

    private ResolvedTarget target(String settings) {
        var text = "{apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: p},"
                + " spec: {nodeSelector: {matchLabels: {pool: a}}, workload: Container, " + settings + "}}";
        var spec = PolicyFile.parse(text.getBytes(StandardCharsets.UTF_8)).getSpec();
        var host = new HostReader(new MountedFiles(root)).read(spec.hostPaths());
        var plan = new Planner(
                        "node n", host, DeviceUsage.NOTHING, LastAppliedState.NONE, NodeClusterState.assumed(null))
                .toReach(Assignment.of("p", spec));
        return ((Plan.Change) plan).target().withTemplates(Map.of());
    }

    private List<OperandKind> replacedBy(String settings) {
        return Operand.allOf(release.assign(applied, target(settings))).stream()
                .filter(operand -> !Operand.allOf(applied).contains(operand))
                .map(Operand::kind)
                .toList();
    }

    @Test
    void anUpgradeReplacesNothingAndLeavesEveryTemplateWaiting() {
        assertThat(replacedBy(DRIVER_580)).isEmpty();
        assertThat(release.waiting(applied))
                .containsExactly(DRIVER, TOOLKIT, VALIDATOR, DEVICE_PLUGIN, FEATURE_DISCOVERY);
    }

    @Test
    void aRevisionThatNeedsNoDrainLeavesTheDriverAndTheToolkitWaiting() {
        var edit = DRIVER_580 + ", priority: 1";

        assertThat(replacedBy(edit)).containsExactly(VALIDATOR, DEVICE_PLUGIN, FEATURE_DISCOVERY);
        assertThat(release.waiting(release.assign(applied, target(edit)))).containsExactly(DRIVER, TOOLKIT);
    }

    @Test
    void aRevisionThatDrainsAnywayBringsEveryTemplate() {
        assertThat(release.waiting(release.assign(applied, target(DRIVER_580 + ", toolkit: {version: v9}"))))
                .isEmpty();
    }

    @Test
    void aRestartBringsEveryTemplateOnce() {
        var restarted = DRIVER_580 + ", restartedAt: today";
        assertThat(release.waiting(release.assign(applied, target(restarted)))).isEmpty();

        applied = target(restarted);
        assertThat(replacedBy(restarted + ", priority: 1")).doesNotContain(DRIVER, TOOLKIT);
        assertThat(replacedBy(DRIVER_580)).doesNotContain(DRIVER, TOOLKIT);
    }
}
