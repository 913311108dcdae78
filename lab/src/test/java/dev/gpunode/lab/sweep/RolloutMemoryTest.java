package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.runtime.ApiClients;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Halts, new nodes and lost policies, with the real operator and agents. */
class RolloutMemoryTest {

    private final World world = new RecordedStart(Fleet.BARE, 2, Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE, false)
            .world(1, false, new ArrayList<>());
    private final SimNode first = world.nodes.get(0);
    private final SimNode second = world.nodes.get(1);

    private void settle() {
        world.busyFor(0);
        world.settle();
    }

    private Reason reason(SimNode node) {
        return new Verdict(world).reason(node);
    }

    private GpuNodePolicy policy() {
        return world.cluster.policies.get(World.POLICY);
    }

    private RevisionHistory history() {
        return RevisionHistory.of(World.POLICY, world.cluster.revisions.list());
    }

    private static GpuNodePolicySpec withPriority(Target target, int priority) {
        var json = ApiClients.serialization();
        return json.convertValue(
                json.convertValue(target.spec(RolloutSettings.ONE_BY_ONE, false), ObjectNode.class)
                        .put("priority", priority),
                GpuNodePolicySpec.class);
    }

    /** Returns the node that was spared. */
    private SimNode halt() {
        world.apply(Target.BROKEN_DRIVER, RolloutSettings.ONE_BY_ONE);
        settle();
        assertThat(List.of(reason(first), reason(second)))
                .containsExactlyInAnyOrder(Reason.TRANSITION_FAILED, Reason.ROLLOUT_HALTED);
        return reason(first) == Reason.ROLLOUT_HALTED ? first : second;
    }

    private SimNode other(SimNode node) {
        return node.name.equals(first.name) ? second : first;
    }

    private List<PastTransition> transitions(SimNode node) {
        return world.cluster.gpuNodes.get(node.name).getStatus().report().history();
    }

    @Test
    void aHaltOutlivesTheFailedNodeARestartAndAnEditOfThePriority() {
        var spared = halt();
        var before = transitions(spared);

        other(spared).recreated = true;
        world.cluster.deleteNode(other(spared).name);
        settle();
        world.operator.kill(Timeline.MINUTE);
        world.cluster.apply(World.POLICY, withPriority(Target.BROKEN_DRIVER, 5));
        settle();

        assertThat(reason(spared)).isEqualTo(Reason.ROLLOUT_HALTED);
        assertThat(transitions(spared)).isEqualTo(before);
        assertThat(policy().getStatus().failedNodes()).isOne();

        world.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        settle();
        assertThat(reason(spared)).isEqualTo(Reason.CONVERGED);
        assertThat(history().lastGood().map(Revision::id))
                .contains(Target.NEW_DRIVER
                        .spec(RolloutSettings.ONE_BY_ONE, false)
                        .revision());
    }

    @Test
    void aFailedNodeKeepsItsFailureThroughAnEditOfThePriority() {
        var spared = halt();
        var before = transitions(other(spared));

        world.cluster.apply(World.POLICY, withPriority(Target.BROKEN_DRIVER, 5));
        settle();

        assertThat(reason(other(spared))).isEqualTo(Reason.TRANSITION_FAILED);
        assertThat(transitions(other(spared))).isEqualTo(before);
        assertThat(reason(spared)).isEqualTo(Reason.ROLLOUT_HALTED);
    }

    @Test
    void aRevisionThatIsAppliedAgainIsListedOnce() {
        for (var target : List.of(Target.NEW_DRIVER, Target.OLD_DRIVER)) {
            world.apply(target, RolloutSettings.ONE_BY_ONE);
            settle();
        }
        assertThat(history().all())
                .extracting(Revision::id)
                .containsExactly(
                        Target.OLD_DRIVER
                                .spec(RolloutSettings.ONE_BY_ONE, false)
                                .revision(),
                        Target.NEW_DRIVER
                                .spec(RolloutSettings.ONE_BY_ONE, false)
                                .revision());
        assertThat(history().all()).allMatch(revision -> revision.result().completed());
        assertThat(new Verdict(world).check(node -> Set.of())).isTrue();
    }

    @Test
    void aNewNodeGetsTheLastGoodRevisionWhileTheCurrentOneIsSuspended() {
        var fresh = new World(1, Fleet.BARE, 2, false, new ArrayList<>());
        var late = fresh.nodes.get(1);
        late.edit(NodeChange.NONE.label("pool", null));
        fresh.apply(Target.OLD_DRIVER, RolloutSettings.ONE_BY_ONE);
        fresh.settle();
        fresh.apply(Target.NEW_DRIVER, RolloutSettings.SUSPENDED);
        late.edit(NodeChange.NONE.label("pool", "gpus"));
        fresh.settle();

        new Verdict(fresh).requireAt(late, Target.OLD_DRIVER);
        assertThat(Condition.find(
                                fresh.cluster
                                        .gpuNodes
                                        .get(late.name)
                                        .getStatus()
                                        .conditions(),
                                Condition.READY)
                        .orElseThrow()
                        .message())
                .contains(
                        "last good revision, "
                                + Target.OLD_DRIVER
                                        .spec(RolloutSettings.ONE_BY_ONE, false)
                                        .revision(),
                        "suspended");

        fresh.apply(Target.NEW_DRIVER, RolloutSettings.ONE_BY_ONE);
        fresh.settle();
        assertThat(new Verdict(fresh).check(node -> Set.of())).isTrue();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aNodeThatLosesItsPolicyWaitsTwoMinutes(boolean policyReturns) {
        var before = transitions(first);
        world.cluster.apply(World.POLICY, withPriority(Target.OLD_DRIVER, 5));
        world.cluster.apply("lower", Target.NEW_DRIVER.spec(RolloutSettings.ONE_BY_ONE, false));
        settle();

        world.cluster.deletePolicy(World.POLICY);
        world.time.pass(Timeline.MINUTE);
        world.operator.kill(Timeline.SECOND);
        world.time.pass(50 * Timeline.SECOND);
        assertThat(world.nodes).allMatch(node -> reason(node) == Reason.POLICY_LOST);

        if (policyReturns) {
            world.cluster.apply(World.POLICY, withPriority(Target.OLD_DRIVER, 5));
        }
        settle();
        assertThat(transitions(first).equals(before)).isEqualTo(policyReturns);
        world.nodes.forEach(
                node -> new Verdict(world).requireAt(node, policyReturns ? Target.OLD_DRIVER : Target.NEW_DRIVER));
        assertThat(history().all()).as("a deleted Node may still return").isNotEmpty();
        world.operator.resync();
        world.time.pass(25 * 60 * Timeline.MINUTE);
        world.operator.resync();
        world.time.pass(Timeline.MINUTE);
        assertThat(history().all())
                .as("a deleted policy's revisions go a day after the last node ran them")
                .hasSize(policyReturns ? 2 : 0);
    }
}
