package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.policy.PolicyChanges;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Holds the planner to the table of what each field disrupts. */
class IdleEditsTest extends PlanFixture {
    private static final String FULL = """
    driver: {version: 580.126.20, imagePullSecrets: [old], env: [{name: PROXY, value: hunter2}]}
    tolerations: [{key: a, operator: Exists}]
    """;

    private List<OperandKind> replacedBy(String settings) {
        var before =
                Operand.allOf(past.applied()).stream().map(Operand::revision).toList();
        return Operand.allOf(target(settings)).stream()
                .filter(operand -> !before.contains(operand.revision()))
                .map(Operand::kind)
                .toList();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "rollout.maxFailures | rollout: {maxFailures: 3}",
                "priority | priority: 5",
                "tolerations | tolerations: [{key: team, operator: Exists}]",
                "startupTaint | startupTaint: example.com/new",
                "driver.imagePullSecrets | driver: {version: 580.126.20, imagePullSecrets: [new]}",
                "toolkit.imagePullSecrets | toolkit: {imagePullSecrets: [new]}",
                "devicePlugin.imagePullSecrets | devicePlugin: {imagePullSecrets: [new]}",
                "devicePlugin.version | devicePlugin: {version: v9}",
                "devicePlugin.envFrom | devicePlugin: {envFrom: [{secretRef: {name: s}}]}",
                "metricsExporter.source | metricsExporter: {source: Managed}",
                "migStrategy | migStrategy: Single",
                "hostPaths.kubeletRoot | hostPaths: {kubeletRoot: /data}",
                "hostPaths.toolkitRoot | hostPaths: {toolkitRoot: /opt/nvidia}",
                "toolkit.env | toolkit: {env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}",
                "driver.env | driver: {version: 580.126.20, env: [{name: A, value: b}]}",
                "driver.version | driver: {version: 580.82.07}"
            })
    void anEditReplacesWhatTheTableSays(String field, String edit) {
        var edited = edit.startsWith("driver") ? edit : MANAGED + "\n" + edit;
        var disruption = FieldDisruptions.of(field).orElseThrow();
        reach(MANAGED);

        var replaced = replacedBy(edited);

        assertThat(PolicyChanges.between(spec(MANAGED), spec(edited)))
                .containsExactly(new FieldChange(field, disruption));
        assertThat(spec(edited).revision().equals(spec(MANAGED).revision()))
                .isEqualTo(disruption == Disruption.NOTHING);
        assertThat(replaced.stream().anyMatch(OperandKind::needsDrain)).isEqualTo(disruption == Disruption.DRIVER);
        assertThat(!replaced.isEmpty()).isEqualTo(disruption == Disruption.DRIVER || disruption == Disruption.ADD_ONS);
    }

    @Test
    void aHostThatIsNowReadDifferentlyKeepsItsDriverUntilAnEditConcernsIt() {
        reach(MANAGED);
        runtime = "cri-o://1.30.0";

        assertThat(replacedBy(MANAGED + "\nstartupTaint: example.com/new")).isEmpty();
        assertThat(replacedBy(MANAGED + "\nrestartedAt: now")).contains(OperandKind.TOOLKIT);
    }

    @Test
    void operandsOfAnEarlierReleaseKeepTheirRevisionsThroughIdleEdits() {
        var now = target(FULL);
        var earlier = new ResolvedTarget(
                Assignment.of("p", spec(FULL)), now.cards(), List.of(), now.stack(), now.templates(), null);
        assertThat(Operand.allOf(earlier).stream().map(Operand::revision).toList())
                .doesNotContainAnyElementsOf(
                        Operand.allOf(now).stream().map(Operand::revision).toList());
        past = new LastAppliedState(earlier, List.of(), List.of(), false, false);

        assertThat(replacedBy(FULL)).isEmpty();
        var edited = FULL.replace("[old]", "[new]").replace("key: a", "key: b");
        assertThat(replacedBy(edited)).isEmpty();
        reach(edited);
        assertThat(replacedBy(FULL)).isEmpty();
        assertThat(replacedBy(FULL.replace("hunter2", "hunter3"))).containsExactly(OperandKind.DRIVER);
    }

    @Test
    void aTargetHasTheNameOfAVariableButNotItsValue() {
        assertThat(CanonicalJson.tree(target(FULL)).toString())
                .contains("PROXY")
                .doesNotContain("hunter2");
    }

    @Test
    void unmanagedKeepsEveryOperandAsItIs() {
        var unmanaged = "workload: Unmanaged\n";
        reach(FULL + "startupTaint: example.com/new");
        var before = Operand.allOf(past.applied());
        runtime = "cri-o://1.30.0";
        assertThat(Operand.allOf(target(unmanaged))).isEqualTo(before);

        reach(unmanaged);
        assertThat(target(unmanaged)).isEqualTo(past.applied());
        assertThat(Operand.allOf(target(unmanaged + "driver: {version: 580.82.07}\nrestartedAt: now")))
                .isEqualTo(before);

        runtime = "containerd://1.7.22";
        assertThat(replacedBy(FULL)).isEmpty();
    }
}
