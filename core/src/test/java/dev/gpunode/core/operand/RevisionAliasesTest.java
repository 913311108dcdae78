package dev.gpunode.core.operand;

import static dev.gpunode.core.TestTargets.spec;
import static dev.gpunode.core.TestTargets.stack;
import static dev.gpunode.core.TestTargets.target;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import org.junit.jupiter.api.Test;

class RevisionAliasesTest {
    private static final String SECRET = "devicePlugin: {env: [{name: A, value: hunter2}]}";

    private final ResolvedTarget format1 = target(SECRET, stack(Source.HOST), Workload.CONTAINER);

    private static List<String> revisions(ResolvedTarget target) {
        return Operand.allOf(target).stream().map(Operand::revision).toList();
    }

    @Test
    void migrationRemovesValuesAndKeepsRevisions() {
        var stored = new ObjectMapper().createObjectNode();
        stored.set("to", CanonicalJson.tree(format1));
        assertThat(VariableValues.areIn(stored.toString())).isTrue();

        VariableValues.removeFrom(stored, "to", "absent");

        assertThat(stored.toString()).doesNotContain("hunter2");
        assertThat(VariableValues.areIn(stored.toString())).isFalse();
        var migrated = CanonicalJson.parse(stored.get("to"), ResolvedTarget.class);
        assertThat(revisions(migrated)).isEqualTo(revisions(format1));
        assertThat(RevisionAliases.migrate(migrated)).isEqualTo(migrated);
    }

    @Test
    void anAliasLastsUntilItsOperandChanges() {
        var unchanged = RevisionAliases.inherit(
                target(SECRET + ", priority: 1", stack(Source.HOST), Workload.CONTAINER), format1);
        var changed = RevisionAliases.inherit(target("priority: 1", stack(Source.HOST), Workload.CONTAINER), format1);

        assertThat(revisions(unchanged)).isEqualTo(revisions(format1));
        assertThat(unchanged.aliases()).containsValue(revisions(format1).get(0));
        assertThat(changed.aliases()).doesNotContainValue(revisions(format1).get(0));
    }

    @Test
    void theVariablesOfEveryOperandAreFound() {
        assertThat(VariableValues.in(spec(SECRET + ", toolkit: {env: [{name: B, value: c}]}")
                        .target()
                        .software()))
                .extracting(PodSettings.Variable::name)
                .containsExactlyInAnyOrder("A", "B");
    }
}
