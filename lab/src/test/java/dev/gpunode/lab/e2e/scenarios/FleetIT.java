package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.History.version;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.TreeSet;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** A driver upgrade across a fleet. The checks read only Nodes and pods, and none of gpunode's status. */
@Scenario
@Isolated
@Tag("long")
class FleetIT {
    private static final int NODES = 30;
    private static final int BUDGET = 6;
    private static final String OLD = "550.90.07";
    private static final String NEW = "550.127.05";

    private record Seen(long version, boolean deleted, HasMetadata object) {}

    private final List<Seen> seen = new CopyOnWriteArrayList<>();
    private final List<WatcherException> breaks = new CopyOnWriteArrayList<>();

    @Test
    void thirtyNodesUpgradeWithinTheBudgetWhileTheOperatorIsKilledAtRandom(NodePool pool) throws InterruptedException {
        var nodes =
                pool.nodes(Collections.nCopies(NODES, Preset.CLEAN.hardware()).toArray(Hardware[]::new));
        var policy = pool.policy("Container")
                .set("driver.version", OLD)
                .set("devicePlugin.source", "None")
                .set("featureDiscovery.source", "None")
                .set("rollout.maxUnavailable", "20%")
                .apply()
                .awaitReady();
        nodes.forEach(node -> pool.workloads().gpuPod(node));
        var dead = nodes.get(7);
        dead.machine().powerOff();
        pool.afterwards(pool.client().nodes().watch(recorder())::close);
        pool.afterwards(pool.client().pods().inAnyNamespace().watch(recorder())::close);
        eventually(() -> assertThat(policy.get().getStatus().readyNodes()).isEqualTo(NODES - 1));
        long start = version(policy.set("driver.version", NEW).apply().get());

        long seed = Long.getLong("gpunode.seed", System.nanoTime());
        System.out.println("Killing the operator with -Dgpunode.seed=" + seed);
        var random = new Random(seed);
        for (int done = random.nextInt(2); done < NODES - BUDGET; done += 4 + random.nextInt(4)) {
            int reached = done;
            eventually(() -> assertThat(upgraded(nodes)).hasSizeGreaterThanOrEqualTo(reached));
            TimeUnit.MILLISECONDS.sleep(random.nextInt(1500));
            pool.lab().killOperator();
            pool.lab().awaitOperator();
        }
        eventually(() -> assertThat(upgraded(nodes)).hasSize(NODES - 1).doesNotContain(dead));
        eventually(() -> assertThat(policy.get().getStatus().waiting())
                .extracting("node")
                .containsExactly(dead.name()));

        dead.machine().reboot();
        policy.awaitReady();
        assertThat(upgraded(nodes)).hasSize(NODES);
        eventually(() -> judge(nodes.stream().map(TestNode::name).toList(), start));
    }

    private static List<TestNode> upgraded(List<TestNode> nodes) {
        return nodes.stream()
                .filter(node -> NEW.equals(node.host().show().driverVersion()))
                .toList();
    }

    /** Replays both watches in the order of the writes. */
    private void judge(List<String> fleet, long start) {
        assertThat(breaks).isEmpty();
        var unavailable = new TreeSet<String>();
        var everTainted = new HashSet<String>();
        var busy = new HashSet<String>();
        var stopped = new HashSet<String>();
        int most = 0;
        boolean canaryDone = false;
        for (var event :
                seen.stream().sorted(Comparator.comparingLong(Seen::version)).toList()) {
            if (event.object instanceof Node node
                    && fleet.contains(node.getMetadata().getName())) {
                var view = new NodeView(node);
                if (view.released() && Readiness.isNodeReady(node)) {
                    canaryDone |= unavailable.remove(view.name()) && everTainted.contains(view.name());
                } else {
                    unavailable.add(view.name());
                    view.taint().ifPresent(grant -> everTainted.add(view.name()));
                }
                assertThat(unavailable).hasSizeLessThanOrEqualTo(BUDGET);
                assertThat(canaryDone || everTainted.size() <= 1)
                        .as("the canary goes alone")
                        .isTrue();
                most = Math.max(most, unavailable.size());
            } else if (event.object instanceof Pod pod
                    && fleet.contains(pod.getSpec().getNodeName())) {
                var node = pod.getSpec().getNodeName();
                if (pod.getMetadata().getNamespace().equals("default")) {
                    busy.add(node);
                    busy.removeIf(name -> event.deleted && name.equals(node));
                } else if (pod.getMetadata().getLabels().containsKey("operand.gpunode.dev/driver")
                        && pod.isMarkedForDeletion()) {
                    assertThat(event.version).isGreaterThan(start);
                    assertThat(busy)
                            .as("nodes with a GPU workload as a driver pod goes")
                            .doesNotContain(node);
                    stopped.add(node);
                }
            }
        }
        assertThat(stopped).hasSize(NODES);
        assertThat(most)
                .as("the budget was used, or the limit would prove nothing")
                .isEqualTo(BUDGET);
    }

    private <T extends HasMetadata> Watcher<T> recorder() {
        return new Watcher<>() {
            @Override
            public void eventReceived(Action action, T object) {
                seen.add(new Seen(version(object), action == Action.DELETED, object));
            }

            @Override
            public void onClose(WatcherException cause) {
                breaks.add(cause);
            }
        };
    }
}
