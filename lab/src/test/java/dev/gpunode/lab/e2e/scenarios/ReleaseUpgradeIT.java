package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.LABELS;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.NVSM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.PAUSED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.scenarios.harness.EarlierRelease;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.OwnLab;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Toleration;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** From a real build of the earlier release to this one, with a stop in each mixed state. */
class ReleaseUpgradeIT {

    private static final String PASSWORD = "correct-horse";
    private static final String STATE = "var/lib/gpunode/state.json";

    /** The one thing that an upgrade adds to the operands' pod templates. */
    private static final Toleration NO_SCHEDULE = new Toleration("NoSchedule", null, "Exists", null, null);

    /** Everything that an upgrade must leave unchanged on an idle node. */
    private record Standing(
            String policyRevision,
            String appliedRevision,
            Map<String, String> labels,
            Map<String, String> pods,
            Map<String, PodSpec> daemonSets,
            int hostWrites) {}

    @Test
    void anUpgradeDisturbsNoPodAndTheOpenTransitionEndsWithExactLabels() throws Exception {
        OwnLab.run("upgrade", EarlierRelease.dist(), ReleaseUpgradeIT::upgrade);
    }

    private static void upgrade(OwnLab own) {
        var lab = own.lab();
        var training = own.addPool();
        var trainer = training.node(Preset.CLEAN);
        var containers = managedStack(training);
        var moving = own.addPool();
        var mover = moving.node(Preset.HOST_DRIVER).inService();
        var lagging = own.addPool();
        var laggard = lagging.node(Preset.HOST_DRIVER).inService();
        LABELS.forEach(mover::label);
        var operand = moving.workloads().operand(mover, NVSM, "custom");
        containers.awaitReady();
        var job = training.workloads().gpuPod(trainer);
        assertThat(new NodeStack(training, trainer).pods()).containsKeys("driver", "toolkit", "device-plugin");

        var labelsBefore = mover.view().otherLabels();
        var bind = mover.hangAtBind();
        var passthrough = moving.takeOver().apply();
        mover.awaitReached(bind);
        assertThat(mover.view()).matches(NodeView::acting, "acting");
        assertThat(mover.view().labels()).containsEntry(NVSM, PAUSED);
        assertThat(mover.view().annotations().get(NodeView.JOURNAL)).startsWith("{\"formatVersion\":1,");
        var revision = passthrough.get().getStatus().revision();
        var before = standing(training, trainer, containers);
        int versions = trainer.history().size();
        assertThat(trainer.host().root().resolve(STATE)).content().contains(PASSWORD);

        // The earlier operator still works under the new CRDs.
        var earlierOperator = lab.operatorPid();
        lab.replaceDefinitions(NodePool.dist());
        var late = lagging.takeOver().set("rollout.suspend", true).apply().await(Reason.SUSPENDED);
        assertThat(lab.operatorPid()).isEqualTo(earlierOperator);

        // The earlier agents can read all that the new operator writes, through a whole transition.
        lab.replaceOperator(NodePool.dist());
        var gained = labelsGainedByResuming(late, laggard);
        assertThat(laggard.host().root().resolve(STATE)).content().startsWith("{\"formatVersion\":1,");
        var earlierAgents = agentPids(trainer, mover);

        // An agent that is down does not delay the upgrade of the others.
        var lateBefore = standing(lagging, laggard, late);
        laggard.machine().stopAgent();
        lab.upgrade(NodePool.dist());
        assertThat(agentPids(trainer, mover)).doesNotContainAnyElementsOf(earlierAgents);
        assertThat(laggard.machine().agentPid()).isEmpty();
        assertThat(mover.view()).matches(NodeView::acting, "acting");
        assertThat(mover.view().taint()).isPresent();

        bind.release();
        laggard.machine().startAgent();
        passthrough.awaitReady();
        mover.awaitReleased();
        mover.assertAllOnVfio();
        assertThat(passthrough.get().getStatus().revision()).isEqualTo(revision);
        // The earlier agent took the same hardware to the same target, so its operand labels are the ones to expect.
        var expected = new TreeMap<>(labelsBefore);
        expected.putAll(gained);
        assertThat(mover.view().otherLabels()).isEqualTo(expected).containsAllEntriesOf(LABELS);
        assertThat(mover.gpuNode().getStatus().report().history()).hasSize(1);
        assertThat(mover.host().root().resolve(STATE)).content().startsWith("{\"formatVersion\":2,");
        operand.awaitRunning();

        laggard.awaitAgent();
        List.of(containers, late).forEach(TestPolicy::awaitReady);
        throughout(() -> {
            assertThat(standing(training, trainer, containers)).isEqualTo(before);
            assertThat(standing(lagging, laggard, late)).isEqualTo(lateBefore);
        });
        eventually(() -> assertThat(trainer.view().gpuLabels()).containsKeys(NodeView.GPU_PRESENT, NodeView.PRODUCT));
        job.assertUndisturbed();
        assertThat(trainer.history().stream().skip(versions)).allMatch(NodeView::released, "released");
        assertThat(laggard.host().root().resolve(STATE)).content().startsWith("{\"formatVersion\":1,");
        assertMadeSafe(training, trainer, mover, laggard);
        restartTheWaitingTemplates(training, trainer, containers, job);
    }

    private static Map<String, String> labelsGainedByResuming(TestPolicy late, TestNode laggard) {
        var had = laggard.view().labels().keySet();
        late.set("rollout.suspend", false).apply().awaitReady();
        laggard.assertAllOnVfio();
        var gained = new TreeMap<>(laggard.view().otherLabels());
        gained.keySet().removeAll(had);
        assertThat(gained).containsKey("operand.gpunode.dev/sandbox-device-plugin");
        return gained;
    }

    /** With each setting that this release hashes differently. */
    private static TestPolicy managedStack(NodePool training) {
        return training.policy("Container")
                .set("driver.version", "580.126.20")
                .set("driver.env", List.of(Map.of("name", "PROXY", "value", PASSWORD)))
                .set("driver.imagePullSecrets", List.of("registry"))
                .set("startupTaint", "example.com/new")
                .set("metricsExporter.source", "Managed")
                .apply();
    }

    private static void assertMadeSafe(NodePool training, TestNode trainer, TestNode mover, TestNode laggard) {
        assertThat(trainer.host().root().resolve(STATE))
                .content()
                .contains("PROXY")
                .doesNotContain(PASSWORD);
        for (var node : List.of(trainer, mover, laggard)) {
            assertThat(node.host().root().resolve(STATE).toFile())
                    .satisfies(file -> assertThat(Files.getPosixFilePermissions(file.toPath()))
                            .isEqualTo(PosixFilePermissions.fromString("rw-------")));
        }
        var toolkit = new NodeStack(training, trainer).template("toolkit").getSpec();
        assertThat(toolkit.getTolerations()).contains(NO_SCHEDULE);
    }

    /** The corrected templates pass the gate like any other change, and replace neither the driver nor the toolkit. */
    private static void restartTheWaitingTemplates(NodePool pool, TestNode node, TestPolicy policy, Workloads.App job) {
        var stack = new NodeStack(pool, node);
        var kept = List.of(stack.uid("driver"), stack.uid("toolkit"));
        policy.set("rollout.suspend", true)
                .apply()
                .await(Reason.CONVERGED, "new pod template", "rollout restart " + policy.name());
        assertThat(stack.pods()).doesNotContainKey("validator");

        var said = Command.of(
                        NodePool.dist().resolve("bin/kubectl-gpunode"),
                        "--kubeconfig",
                        pool.lab().kubeconfig())
                .run("rollout", "restart", policy.name());

        assertThat(said).contains("validator, device-plugin, feature-discovery", "1 node");
        node.await(Reason.SUSPENDED);
        policy.set("rollout.suspend", false).apply().awaitReady();
        assertThat(policy.get().getStatus().conditions()).extracting("type").doesNotContain("TemplatesUpToDate");
        assertThat(stack.pods()).containsKey("validator");
        assertThat(stack.pod("device-plugin").getSpec().getInitContainers()).hasSize(1);
        assertThat(List.of(stack.uid("driver"), stack.uid("toolkit"))).isEqualTo(kept);
        job.assertUndisturbed();
    }

    private static List<Long> agentPids(TestNode... nodes) {
        return List.of(nodes).stream()
                .map(node -> node.machine().agentPid().orElseThrow())
                .toList();
    }

    private static Standing standing(NodePool pool, TestNode node, TestPolicy policy) {
        var pods = new TreeMap<String, String>();
        var daemonSets = new TreeMap<String, PodSpec>();
        for (var pod : node.pods()) {
            var name = pod.getMetadata().getName();
            if (!name.startsWith("gpunode-agent-")) {
                pods.put(name, life(pod));
            }
        }
        var stack = new NodeStack(pool, node);
        for (var operand : stack.pods().keySet()) {
            var set = stack.storedDaemonSet(operand);
            var template = set.getSpec().getTemplate().getSpec();
            template.getTolerations().remove(NO_SCHEDULE);
            daemonSets.put(set.getMetadata().getName() + " " + set.getMetadata().getUid(), template);
        }
        return new Standing(
                policy.get().getStatus().revision(),
                node.gpuNode().getStatus().report().applied().revision(),
                node.view().otherLabels(),
                pods,
                daemonSets,
                node.writes());
    }

    private static String life(Pod pod) {
        return "uid %s, restarts %s, deleted at %s"
                .formatted(
                        pod.getMetadata().getUid(),
                        pod.getStatus().getContainerStatuses().stream()
                                .map(ContainerStatus::getRestartCount)
                                .toList(),
                        pod.getMetadata().getDeletionTimestamp());
    }
}
