package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.OwnLab;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A policy's stored revisions, and an operator that meets very large pods or a killed uninstall. */
@Scenario
@Tag("long")
class RolloutMemoryIT {

    private static final String OLD = "580.105.08";
    private static final String SECRET = "http://user:<a&b>@proxy";

    @TempDir
    Path home;

    @Test
    void anAdminReadsTheHistoryRetriesADeletedNodeAndUndoesTheChange(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.CLEAN.hardware());
        var policy = pool.policy("Container")
                .set("driver.version", OLD)
                .set("driver.env", List.of(Map.of("name", "HTTPS_PROXY", "value", SECRET)))
                .apply()
                .awaitReady();
        var good = policy.get().getStatus().revision();
        policy.set("driver.version", "580.broken").apply();
        nodes.get(1).await(Reason.ROLLOUT_HALTED, "last good revision, " + good);

        nodes.get(0).machine().powerOff();
        pool.client().nodes().withName(nodes.get(0).name()).delete();
        policy.await(
                Reason.ROLLOUT_HALTED, "0 of 1", "It failed on " + nodes.get(0).name());
        assertThat(pool.plugin(0, "rollout", "history", policy.name()))
                .contains("Complete, last good", "Failed, current", "driver.version")
                .doesNotContain(SECRET);

        policy.set("rollout.suspend", true).apply();
        assertThat(pool.plugin(0, "retry", nodes.get(0).name())).contains("will forget");
        policy.await(Reason.SUSPENDED);

        assertThat(pool.plugin(0, "rollout", "undo", policy.name())).contains("to " + good);
        policy.awaitReady();
        assertThat(policy.get().getStatus().revision()).isEqualTo(good);
        assertThat(nodes.get(1).history()).allMatch(view -> view.taint().isEmpty());
    }

    @Test
    void largePodsDoNotKeepTheOperatorFromStarting() {
        OwnLab.run("large-pods", NodePool.dist(), own -> {
            var pool = own.addPool();
            IntStream.range(0, 200)
                    .forEach(i -> pool.client().resource(largePod(i)).create());
            own.lab().killOperator();
            pool.policy("Passthrough").apply().await(Reason.NO_NODE_SELECTED);
            assertThat(own.lab().operatorLog()).content().doesNotContain("OutOfMemoryError");
        });
    }

    @Test
    void theOperatorOutlivesAKilledUninstallWhichCanBeRunAgain() {
        OwnLab.run("killed-uninstall", NodePool.dist(), own -> {
            var pool = own.addPool();
            var node = pool.node(Preset.CLEAN);
            var policy = pool.policy("Passthrough").apply().awaitReady();

            var killed = startUninstall(pool);
            try {
                eventually(() -> assertThat(leader(pool)).isEqualTo("gpunode-leave"));
            } finally {
                killed.destroyForcibly();
            }
            eventually(() -> assertThat(leader(pool)).isNotEqualTo("gpunode-leave"));

            finish(startUninstall(pool));
            throughout(() -> assertThat(
                            pool.client().resources(GpuNode.class).list().getItems())
                    .isEmpty());
            assertThat(policy.get().getFinalizers()).isEmpty();
            node.assertAllOnVfio();
        });
    }

    private static String leader(NodePool pool) {
        return pool.client()
                .leases()
                .inNamespace(Lab.NAMESPACE)
                .withName("gpunode-operator")
                .require()
                .getSpec()
                .getHolderIdentity();
    }

    /** 700 KB, in a field that no list of fields to skip is likely to name. */
    private static Pod largePod(int number) {
        return new PodBuilder()
                .withNewMetadata()
                .withNamespace("default")
                .withName("large-" + number)
                .endMetadata()
                .withNewSpec()
                .withSchedulerName("none")
                .addNewContainer()
                .withName("c")
                .withImage("c")
                .withWorkingDir("/" + "x".repeat(700_000))
                .endContainer()
                .endSpec()
                .build();
    }

    private Process startUninstall(NodePool pool) {
        var builder = new ProcessBuilder(
                        NodePool.dist().resolve("bin/gpunode-operator").toString(), "leave")
                .redirectErrorStream(true)
                .redirectOutput(home.resolve("out").toFile());
        builder.environment().put("KUBECONFIG", pool.lab().kubeconfig().toString());
        try {
            return builder.start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void finish(Process process) {
        try {
            eventually(() -> assertThat(process.isAlive()).isFalse());
            var said = Files.readString(home.resolve("out"));
            assertThat(process.exitValue()).as(said).isZero();

        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            process.destroyForcibly();
        }
    }
}
