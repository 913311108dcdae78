package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.DCGM;
import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.LABELS;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Condition;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.informers.ResourceEventHandler;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Real processes and real SIGKILLs, while two nodes go back and forth between containers and passthrough. */
@Scenario
@Tag("soak")
class SoakIT {
    private static final int KILLS = Integer.getInteger("gpunode.kills", 200);
    private static final String OPERATOR = "operator";

    /** The processes that have just written. Only these are killed, so that no kill is wasted on one that is still starting. */
    private final BlockingQueue<String> writers = new LinkedBlockingQueue<>();

    private final Random random = new Random();
    private int agentsKilled;
    private int operatorsKilled;
    private int inTransition;

    @Test
    void everyRolloutEndsWithExactLabels(NodePool pool) throws Exception {
        var start = Instant.now();
        var nodes = pool.nodes(Preset.HOST_DRIVER.hardware(), Preset.HOST_DRIVER.hardware());
        var operands = new ArrayList<Workloads.App>();
        for (var node : nodes) {
            LABELS.forEach(node::label);
            operands.add(pool.workloads().operand(node, DCGM, "true"));
            node.host().beforeEachRequest((number, request) -> writers.add(node.name()));
        }
        var onHost = nodes.get(0).drivers();
        var policy = pool.takeOver().workload("Container").apply().awaitReady();
        eventually(() -> assertThat(nodes).allMatch(node -> node.view().labels().containsKey(NodeView.PRODUCT)));
        var labels = nodes.stream().map(node -> node.view().labels()).toList();
        watchWrites(pool);

        int rollouts = 0;
        while (kills() < KILLS) {
            killUntilReady(pool, nodes, policy.workload("Passthrough"));
            for (var node : nodes) {
                node.assertAllOnVfio();
                assertThat(node.view()).matches(NodeView::released);
                assertThat(node.view().labels()).containsAllEntriesOf(LABELS);
            }
            killUntilReady(pool, nodes, policy.workload("Container"));
            eventually(() ->
                    assertThat(nodes).allMatch(node -> node.view().labels().containsKey(NodeView.PRODUCT)));
            assertThat(nodes.stream().map(node -> node.view().labels())).containsExactlyElementsOf(labels);
            for (var node : nodes) {
                assertThat(node.view()).matches(NodeView::released);
                assertThat(node.drivers()).isEqualTo(onHost);
                assertThat(node.host().show().services()).containsExactly(TestNode.PERSISTENCED);
            }
            rollouts += 2;
        }

        operands.forEach(Workloads.App::awaitRunning);
        assertThat(pool.nodeHistory())
                .allMatch(view -> view.paused().isEmpty() || view.hasJournal(), "has no pause without a journal");
        var figures = new ObjectMapper()
                .writeValueAsString(new TreeMap<>(Map.of(
                        "kills",
                        kills(),
                        "agentKills",
                        agentsKilled,
                        "operatorKills",
                        operatorsKilled,
                        "killsInTransition",
                        inTransition,
                        "rollouts",
                        rollouts,
                        "seconds",
                        Duration.between(start, Instant.now()).toSeconds())));
        Files.writeString(NodePool.dist().resolveSibling("soak.json"), figures + "\n");
        System.out.println(figures);
    }

    private void killUntilReady(NodePool pool, List<TestNode> nodes, TestPolicy policy) throws InterruptedException {
        writers.clear();
        policy.apply();
        // A pause in the writes ends the killing. The usual wait then shows whether the rollout is done or stuck.
        var lastWrite = Instant.now();
        while (kills() < KILLS
                && !isReady(policy)
                && lastWrite.plus(Duration.ofMinutes(3)).isAfter(Instant.now())) {
            var writer = writers.poll(1, TimeUnit.SECONDS);
            lastWrite = writer == null ? lastWrite : Instant.now();
            if (writer != null && random.nextBoolean()) {
                Thread.sleep(random.nextInt(40));
                kill(pool, nodes, writer);
            }
        }
        policy.awaitReady();
    }

    private void kill(NodePool pool, List<TestNode> nodes, String writer) throws InterruptedException {
        if (writer.equals(OPERATOR)) {
            pool.lab().killOperator();
            operatorsKilled++;
        } else {
            var machine = pool.lab().node(writer);
            var process = machine.agentPid().stream()
                    .mapToObj(ProcessHandle::of)
                    .flatMap(Optional::stream)
                    .findAny();
            if (process.isEmpty()) {
                return;
            }
            machine.killAgent();
            assertThat(process.get().isAlive()).as("the killed agent is alive").isFalse();
            agentsKilled++;
        }
        inTransition += nodes.stream()
                        .anyMatch(node -> !node.view().released()
                                || node.gpuNode().getSpec().grant() != null)
                ? 1
                : 0;
        // The dead process's last writes may still be on their way here.
        Thread.sleep(500);
        writers.removeIf(writer::equals);
        System.out.println("SIGKILL " + kills() + ": " + writer);
    }

    private int kills() {
        return agentsKilled + operatorsKilled;
    }

    private static boolean isReady(TestPolicy policy) {
        var stored = policy.get();
        return stored.getStatus().observedGeneration() == stored.getMetadata().getGeneration()
                && Condition.find(stored.getStatus().conditions(), Condition.READY)
                        .filter(Condition::isTrue)
                        .isPresent();
    }

    private void watchWrites(NodePool pool) {
        pool.afterwards(pool.client().nodes().inform(onUpdate((Node before, Node after) -> {
            if (!Objects.equals(
                    new NodeView(before).annotations().get(NodeView.JOURNAL),
                    new NodeView(after).annotations().get(NodeView.JOURNAL))) {
                writers.add(after.getMetadata().getName());
            } else if (!new NodeView(before).taint().equals(new NodeView(after).taint())) {
                writers.add(OPERATOR);
            }
        }))::close);
        pool.afterwards(pool.client().resources(GpuNode.class).inform(onUpdate((GpuNode before, GpuNode after) -> {
            if (!before.getSpec().equals(after.getSpec())) {
                writers.add(OPERATOR);
            }
        }))::close);
    }

    private static <T> ResourceEventHandler<T> onUpdate(BiConsumer<T, T> handler) {
        return new ResourceEventHandler<>() {
            @Override
            public void onAdd(T added) {}

            @Override
            public void onUpdate(T before, T after) {
                handler.accept(before, after);
            }

            @Override
            public void onDelete(T deleted, boolean finalStateUnknown) {}
        };
    }
}
