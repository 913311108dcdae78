package dev.gpunode.lab.sweep;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.reconcile.FleetCache;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.operator.reconcile.Passes;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The real operator's cache and passes, with watches and work queues on the virtual clock. */
final class SimOperator implements MemoryCluster.Listener {
    final Watch<StartingPod> pullPods;
    private final World world;
    private final Timeline time;
    private final Watch<NodeView> nodes;
    private final Watch<GpuNode> gpuNodes;
    private final Watch<GpuNodePolicy> policies;
    private final Watch<PlacedPod> pods;
    private final Watch<OperandDaemonSet> sets;
    private final Alarm starter;
    private Leader leader;
    private long downUntil;

    SimOperator(World world) {
        this.world = world;
        time = world.time;
        nodes = new Watch<>(time, (key, value) -> feed(cache -> cache.putNode(key, value)));
        gpuNodes = new Watch<>(time, (key, value) -> feed(cache -> cache.putGpuNode(key, value)));
        policies = new Watch<>(time, (key, value) -> feed(cache -> cache.putPolicy(key, value)));
        pods = new Watch<>(time, (key, value) -> feed(cache -> cache.putPod(key, value)));
        sets = new Watch<>(time, (key, value) -> feed(cache -> cache.putOperandSet(key, value)));
        pullPods = new Watch<>(time, (key, value) -> feed(cache -> cache.putStartingPod(key, value)));
        starter = new Alarm(time, this::start);
        starter.in(100);
    }

    List<Watch<?>> watches() {
        return List.of(nodes, gpuNodes, policies, pods, sets, pullPods);
    }

    void kill(long downFor) {
        if (leader != null) {
            leader.life.end();
            leader = null;
        }
        downUntil = Math.max(downUntil, time.now() + downFor);
        starter.in(downFor);
    }

    /** Runs every pass, as a resync does. */
    void resync() {
        if (leader == null) {
            return;
        }
        world.cluster.nodes.keySet().forEach(leader::node);
        world.cluster.policies.keySet().forEach(leader::policy);
        world.cluster.operandSets.keySet().forEach(leader::operandSet);
    }

    private void start() {
        long wait = Math.max(downUntil, world.apiDownUntil()) - time.now();
        if (wait > 0) {
            starter.in(wait);
        } else if (leader == null) {
            time.tell(() -> "operator starts");
            leader = new Leader();
            leader.cache.putAgentSet(world.cluster.hasAgentSet());
            watches().forEach(Watch::replay);
        }
    }

    private void feed(Consumer<FleetCache> event) {
        if (leader != null) {
            event.accept(leader.cache);
        }
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        nodes.send(name, after);
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        gpuNodes.send(name, after);
    }

    @Override
    public void policy(String name, GpuNodePolicy after) {
        policies.send(name, after);
    }

    @Override
    public void pod(String node, PlacedPod before, PlacedPod after) {
        var facts = (after == null ? before : after).facts();
        if (facts.use() != PodView.Use.NONE || facts.name().startsWith(Kubelet.AGENT)) {
            pods.send(facts.name(), after);
        }
    }

    @Override
    public void operandSet(String name, OperandDaemonSet after) {
        sets.send(name, after);
    }

    @Override
    public void agentSet() {
        feed(cache -> cache.putAgentSet(true));
    }

    private final class Leader implements FleetCache.Wakeups {
        private final Life life = new Life(world, Writer.OPERATOR, () -> time.now() >= world.apiDownUntil());
        private final FleetCache cache = new FleetCache(this);
        private final Passes passes = new Passes(
                cache,
                new OperatorClient(world.cluster, world.pulls, life),
                OperatorClient.PODS,
                time,
                () -> world.newId("g"));
        private final Map<String, Alarm> queue = new HashMap<>();
        private boolean granting;

        @Override
        public void node(String name) {
            wake(name, () -> passes.node(name), 1, 250);
        }

        /** The granter's lock is reentrant, and there is only one thread here, so policies take turns. */
        @Override
        public void policy(String name) {
            wake(
                    name,
                    () -> {
                        if (granting) {
                            return Optional.of(time.instant().plusSeconds(10));
                        }
                        granting = true;
                        world.rules.deciding();
                        try {
                            return passes.policy(name);
                        } finally {
                            granting = false;
                        }
                    },
                    1,
                    1500);
        }

        /** A DaemonSet that is kept is looked at every few seconds. Here that is minutes. */
        @Override
        public void operandSet(String name) {
            wake(name, () -> passes.operandSet(name).map(again -> again.plusSeconds(time.between(0, 400))), 1, 40);
        }

        private void wake(String key, Supplier<Optional<Instant>> pass, long least, long most) {
            queue.computeIfAbsent(key, name -> new Alarm(time, () -> run(key, pass)))
                    .in(time.between(least, most));
        }

        private void run(String key, Supplier<Optional<Instant>> pass) {
            try {
                life.requireAlive();
                world.countPass();
                pass.get().ifPresent(at -> queue.get(key).in(Math.max(0, at.toEpochMilli() - time.millis()) + 20));
            } catch (KubernetesClientException retried) {
                queue.get(key).in(Math.max(0, world.apiDownUntil() - time.now()) + time.between(500, 3000));
            } catch (Life.Killed e) {
                // Its successor starts from the watches.
            }
        }
    }
}
