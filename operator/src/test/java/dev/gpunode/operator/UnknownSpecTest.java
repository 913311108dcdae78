package dev.gpunode.operator;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.health.HealthBreaker;
import dev.gpunode.core.node.NodeAction;
import dev.gpunode.core.node.NodePods;
import dev.gpunode.core.node.NodeState;
import dev.gpunode.core.node.NodeStateMachine;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the operator does with a spec that a later release wrote. */
class UnknownSpecTest {
    private static final KubernetesSerialization API = ApiClients.serialization();

    private final TestNode node = new TestNode("n", TestNode.policy("1"));
    private final List<GpuNodePolicy> others = new ArrayList<>();
    private UnaryOperator<GpuNode> stored = UnaryOperator.identity();

    private static <T> T edited(T resource, Class<T> type, Consumer<ObjectNode> edit) {
        var tree = API.convertValue(resource, ObjectNode.class);
        edit.accept(tree);
        return API.unmarshal(tree.toString(), type);
    }

    private void editPolicy(Consumer<ObjectNode> edit) {
        node.policy = edited(node.policy, GpuNodePolicy.class, edit);
    }

    private ManagedNode member() {
        var plain = node.member();
        var policies = new ArrayList<>(others);
        policies.add(node.policy);
        return new ManagedNode(plain.node(), stored.apply(plain.gpuNode()), PolicyMatch.of(plain.node(), policies));
    }

    private NodeState state(boolean agentReady) {
        return new NodeState(
                TestNode.NOW,
                member(),
                agentReady,
                NodePods.cached(List.of()),
                null,
                null,
                null,
                null,
                HealthBreaker.CLOSED);
    }

    /** Returns the node's Ready condition. */
    private Condition settle() {
        for (int i = 0; i < 20; i++) {
            var action = new NodeStateMachine(state(true).withListed(List.of())).decide();
            if (action instanceof NodeAction.WriteSpec write) {
                node.spec = write.spec();
            } else if (action instanceof NodeAction.WriteStatus write) {
                node.conditions = write.status().conditions();
                node.phase = write.status().phase();
            } else if (action instanceof NodeAction.PatchNode patch) {
                node.apply(patch.change());
            } else {
                assertThat(action).isInstanceOf(NodeAction.RequeueAfter.class);
                return Condition.find(node.conditions, Condition.READY).orElseThrow();
            }
        }
        throw new AssertionError("never came to rest");
    }

    private List<Condition> policyConditions() {
        return new PolicyStatusBuilder(node.policy, FleetSummary.of(List.of(member())))
                .status(TestNode.NOW)
                .conditions();
    }

    private void assertReportedAndUnchanged(String named) {
        var before = node.spec;
        for (var ready : List.of(settle(), policyConditions().get(0))) {
            assertThat(ready.reason()).isEqualTo("UnknownSpecField");
            assertThat(ready.message()).contains(named, "Upgrade gpunode");
        }
        assertThat(node.spec).isEqualTo(before);
        assertThat(TestNode.schedule(node.policy, FleetSummary.of(List.of(member())), Set.of(), TestNode.NOW)
                        .granted())
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "/spec, later, spec.later",
        "/spec/rollout, later, spec.rollout.later",
        "/spec/nodeSelector, later, spec.nodeSelector.later",
        "/spec, workload, spec.workload=Later",
        "/spec/driver, source, spec.driver.source=Later",
        "/spec/rollout, drainTimeout, spec.rollout.drainTimeout=Later"
    })
    void aPolicyKeepsItsNodesAndGivesThemNothingNew(String place, String field, String named) {
        others.add(edited(node.policy, GpuNodePolicy.class, lower -> {
            lower.withObject("/metadata").put("name", "lower");
            lower.withObject("/spec").put("priority", -1);
        }));
        assertThat(TestNode.schedule(node.policy, FleetSummary.of(List.of(member())), Set.of(), TestNode.NOW)
                        .granted())
                .hasSize(1);
        editPolicy(policy -> {
            policy.withObject("/spec").put("workload", "Container");
            policy.withObject(place).put(field, "Later");
        });
        assertReportedAndUnchanged(named);
    }

    @Test
    void aGpuNodesOwnSpecIsNotOverwritten() {
        stored = gpuNode -> edited(
                gpuNode,
                GpuNode.class,
                tree -> tree.withObject("/spec/assignment").put("later", 1));
        editPolicy(policy -> policy.withObject("/spec").put("workload", "Container"));
        assertReportedAndUnchanged("spec.assignment.later");
    }

    @Test
    void anOpenTransitionKeepsItsGrantAndIsReleasedWhenItEnds() {
        node.granted();
        settle();
        node.pause(true);
        var granted = node.spec;
        editPolicy(policy -> policy.withObject("/spec").put("later", 1));
        settle();
        assertThat(node.spec).isEqualTo(granted);
        assertThat(node.member().node().taintedBy()).contains("g1");

        node.annotations.remove(WellKnownKeys.JOURNAL);
        settle();
        assertThat(node.taints).isEmpty();
        assertThat(node.spec).isEqualTo(granted.withGrant(null));
    }

    @Test
    void aSelectorThatIsPartlyKnownStartsNoAgent() {
        editPolicy(policy -> policy.withObject("/spec/nodeSelector").put("later", 1));
        node.labels.remove(WellKnownKeys.AGENT_LABEL);
        stored = gpuNode -> null;
        assertThat(new NodeStateMachine(state(false)).decide()).isEqualTo(new NodeAction.RequeueAfter(null));
    }

    @ParameterizedTest
    @CsvSource({"Keep, true", "Restore, false", "Later, false"})
    void aDeletedPolicyGoesOnlyIfItLeavesItsNodesAsTheyAre(String onLeave, boolean goes) {
        var before = node.spec;
        editPolicy(policy -> {
            policy.withObject("/spec").put("later", 1).put("onLeave", onLeave);
            policy.withObject("/metadata").put("deletionTimestamp", TestNode.NOW.toString());
        });
        var action = new NodeStateMachine(state(true).withListed(List.of())).decide();
        assertThat(action.equals(new NodeAction.WriteSpec(GpuNodeSpec.assigned(before.policy(), null))))
                .isEqualTo(goes);
        assertThat(policyConditions().get(0).message().contains("spec.later")).isEqualTo(!goes);
    }

    @Test
    void aConditionOfAnUnknownTypeStays() {
        var later = new Condition("Later", "True", "SomeReason", "Some message.", 1, TestNode.NOW);
        node.conditions = List.of(later);
        settle();
        assertThat(node.conditions).contains(later).hasSizeGreaterThan(1);
        editPolicy(policy ->
                policy.withObject("/status").putArray("conditions").add(API.convertValue(later, ObjectNode.class)));
        assertThat(policyConditions()).contains(later).hasSizeGreaterThan(1);
    }
}
