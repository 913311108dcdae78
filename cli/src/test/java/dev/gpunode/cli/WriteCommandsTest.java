package dev.gpunode.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.Program;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The commands that change the cluster, from their arguments to the objects that they leave behind. */
class WriteCommandsTest {
    private static final String DCGM = DeployLabels.PREFIX + "dcgm";
    private static final String PAUSED = "paused-for-mig-change";

    private final GpuNodePolicy policy = Fleets.withStatus(
            Fleets.policy("a", "workload: Container, rollout: {approval: Manual}"), "memory: {namespace: gpunode}");

    private MockCluster cluster;

    @BeforeEach
    void onePausedNodeAndOneThatFailed(@TempDir Path directory) throws IOException {
        cluster = new MockCluster(directory);
        cluster.add(policy);
        cluster.add(new Machine("gpu-1").under(policy).label(DCGM, PAUSED));
        cluster.add(new Machine("gpu-2").under(policy).report("failed", List.of(policy.revision())));
    }

    @AfterEach
    void stop() {
        cluster.close();
    }

    private void conflictsOn(String node, int times) {
        cluster.server
                .expect()
                .patch()
                .withPath("/api/v1/nodes/" + node)
                .andReturn(409, MockCluster.failure(409, "conflict"))
                .times(times);
    }

    @Test
    void approveWritesOnlyTheRevisionThatWasReviewed() {
        assertThat(cluster.run("approve", "a", "--revision", "0123456789").status())
                .isEqualTo(Program.BLOCKED);
        assertThat(cluster.policy("a").getSpec().rollout().approvedRevision()).isNull();

        assertThat(cluster.run("approve", "gnp/a", "--revision", policy.revision())
                        .out())
                .contains("for gpu-1, gpu-2.");
        assertThat(cluster.policy("a").getSpec().rollout().approvedRevision()).isEqualTo(policy.revision());
        assertThat(cluster.run("approve", "a").out()).contains("already approved");
    }

    @Test
    void anAutomaticPolicyNeedsNoApproval() {
        cluster.add(Fleets.policy("b", "workload: Container"));

        assertThat(cluster.run("approve", "b", "-o", "json")
                        .json()
                        .path("outcome")
                        .asText())
                .isEqualTo("Unchanged");
        assertThat(cluster.policy("b").getSpec().rollout().approvedRevision()).isNull();
    }

    @Test
    void retryOfAPolicyAnnotatesOnlyItsFailedNodes() {
        assertThat(cluster.run("retry", "policy/a").out()).contains("tried again on gpu-2.");

        assertThat(cluster.node("gpu-1").getAnnotations()).doesNotContainKey(WellKnownKeys.RETRY);
        assertThat(cluster.node("gpu-2").getAnnotations()).containsKey(WellKnownKeys.RETRY);
    }

    @Test
    void retryReadsTheNodeAgainAfterAConflict() {
        conflictsOn("gpu-2", 2);

        assertThat(cluster.run("retry", "gpu-2").out()).contains("will try revision " + policy.revision());
        assertThat(cluster.node("gpu-2").getAnnotations()).containsKey(WellKnownKeys.RETRY);
    }

    @Test
    void retryGivesUpOnANodeThatKeepsChanging() {
        conflictsOn("gpu-2", 5);

        var run = cluster.run("retry", "gpu-2");

        assertThat(run.status()).isEqualTo(Program.FAILED);
        assertThat(run.err()).contains("keeps changing");
    }

    @Test
    void repairWritesOnlyAfterConfirmation() {
        assertThat(cluster.run("repair", "gpu-1", "--dry-run").out()).contains(PAUSED + " -> true");
        assertThat(repairAnswering("n\n", () -> {}).status()).isEqualTo(Program.BLOCKED);
        assertThat(cluster.node("gpu-1").getLabels()).containsEntry(DCGM, PAUSED);

        assertThat(repairAnswering("y\n", () -> {}).status()).isZero();
        assertThat(cluster.node("gpu-1").getLabels()).containsEntry(DCGM, "true");
    }

    @Test
    void repairDoesNothingIfTheNodeChangesWhileItAsks() {
        var run = repairAnswering(
                "y\n",
                () -> ApiClients.patchNode(
                        cluster.client,
                        "gpu-1",
                        Serializer.json(Map.of("metadata", Map.of("labels", Map.of(DCGM, "false"))))));

        assertThat(run.status()).isEqualTo(Program.FAILED);
        assertThat(cluster.node("gpu-1").getLabels()).containsEntry(DCGM, "false");
    }

    private MockCluster.Run repairAnswering(String answer, Runnable meanwhile) {
        var original = System.in;
        System.setIn(new ByteArrayInputStream(answer.getBytes(StandardCharsets.UTF_8)) {
            @Override
            public synchronized int read(byte[] buffer, int offset, int length) {
                meanwhile.run();
                return super.read(buffer, offset, length);
            }
        });
        try {
            return cluster.run("repair", "gpu-1");
        } finally {
            System.setIn(original);
        }
    }

    @Test
    void undoRevertsTheSpecAndKeepsTheRolloutSettings() {
        var earlier = Fleets.policy("a", "workload: Passthrough");
        var revision =
                RevisionHistory.of("a", List.of()).next(earlier, Fleets.NOW).orElseThrow();
        new RevisionObjects(cluster.client, "gpunode").create(revision);

        assertThat(cluster.run("rollout", "history", "a").out()).contains(earlier.revision());
        assertThat(cluster.run("rollout", "undo", "a").out()).contains("approve a --revision " + earlier.revision());

        assertThat(cluster.policy("a").revision()).isEqualTo(earlier.revision());
        assertThat(cluster.policy("a").getSpec().rollout())
                .isEqualTo(policy.getSpec().rollout());
    }

    @Test
    void restartChangesNothingIfNoTemplateIsWaiting() {
        assertThat(cluster.run("rollout", "restart", "a").out()).contains("Nothing was changed");
        assertThat(cluster.policy("a").revision()).isEqualTo(policy.revision());
    }
}
