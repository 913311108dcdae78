package dev.gpunode.core.prepare;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.operand.Operand;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TrustedSettingsTest {
    private static final String PLUGIN =
            "workload: Passthrough, sandboxDevicePlugin: {image: example.com/plugin, version: v1}";
    private static final String TOLERATION = "workload: Passthrough, tolerations: [{key: team, operator: Exists}]";

    private final TestNode node = new TestNode("n", TestNode.policy("p", "workload: Passthrough"));

    private boolean trusts(String reported, ResolvedStack stack, String... written) {
        var assignment = Assignment.of("p", TestNode.policy("p", reported).getSpec());
        var target =
                ResolvedTarget.draft(assignment, TestNode.target(assignment).cards(), stack);
        node.report = report -> report.applied(target);
        var specs = Stream.of(written)
                .map(spec -> TestNode.policy("p", spec).getSpec())
                .toList();
        return new TrustedSettings(() -> specs)
                .names(node.member(), Operand.allOf(target).get(0));
    }

    @ParameterizedTest
    @ValueSource(strings = {PLUGIN, TOLERATION})
    void aSettingIsTrustedOnlyIfSomeRevisionHasIt(String reported) {
        assertThat(trusts(reported, null)).isFalse();
        assertThat(trusts(reported, null, reported)).isTrue();
    }

    @Test
    void theSettingsMayComeFromSeveralRevisions() {
        var both = PLUGIN + ", tolerations: [{key: team, operator: Exists}]";
        assertThat(trusts(both, null, PLUGIN)).isFalse();
        assertThat(trusts(both, null, PLUGIN, TOLERATION)).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"ubuntu24.04, true", "x@sha256:0, false", "x/other, false"})
    void theHostsOsMustBeAPlainPartOfATag(String os, boolean trusted) {
        var stack = TestApi.stack(Source.HOST, "/", Source.HOST, false, false, "containerd", null, null, os, null);
        assertThat(trusts("workload: Passthrough", stack)).isEqualTo(trusted);
    }
}
