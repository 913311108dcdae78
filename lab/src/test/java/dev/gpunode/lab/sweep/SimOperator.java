package dev.gpunode.lab.sweep;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.controllers.Reconcilers;
import dev.gpunode.operator.reconcile.FleetCache;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The real operator's cache and reconcilers, with watches and work queues on the virtual clock. */
final class SimOperator implements MemoryCluster.Listener {
    final Watch<StartingPod> pullPods;
    private final World world;
    private final Timeline time;
    private final Watch<NodeView> nodes;
    private final Watch<GpuNode> gpuNodes;
    private final Watch<GpuNodePolicy> policies;
    private final Watch<PlacedPod> pods;
    private final Watch<OperandDaemonSet> sets;
    private final Watch<ConfigMapDigest> configMaps;
    private final Alarm starter;
    private Leader leader;
    private long downUntil;

    SimOperator(World world) {
        this.world = world;
        time = world.time;
        nodes = new Watch<>(time, (key, value) -> feed(to -> to.onNode(key, value)));
        gpuNodes = new Watch<>(time, (key, value) -> feed(to -> to.onGpuNode(key, value)));
        policies = new Watch<>(time, (key, value) -> feed(to -> to.onPolicy(key, value)));
        pods = new Watch<>(time, (key, value) -> feed(to -> to.onPod(key, value)));
        sets = new Watch<>(time, (key, value) -> feed(to -> to.onOperandSet(key, value)));
        pullPods = new Watch<>(time, (key, value) -> feed(to -> to.cache.putStartingPod(key, value)));
        configMaps = new Watch<>(time, (key, value) -> feed(to -> to.cache.putConfigMap(key, value)));
        starter = new Alarm(time, this::start);
        starter.in(100);
    }

    List<Watch<?>> watches() {
        return List.of(nodes, gpuNodes, policies, pods, sets, pullPods, configMaps);
    }

    /** Every change before this time has reached the operator's cache. */
    long horizon() {
        long oldest = Timeline.NEVER;
        for (var watch : watches()) {
            oldest = Math.min(oldest, watch.horizon());
        }
        return oldest;
    }

    void kill(long downFor) {
        if (leader != null) {
            leader.life.end();
            leader = null;
        }
        downUntil = Math.max(downUntil, time.now() + downFor);
        starter.in(downFor);
    }

    /** Reconciles every object, as a resync does. */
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
            watches().forEach(Watch::replay);
        }
    }

    private void feed(Consumer<Leader> event) {
        if (leader != null) {
            event.accept(leader);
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
    public void configMap(String name, MemoryConfigMaps.Stored after) {
        configMaps.send(name, after == null ? null : after.digest());
    }

    @Override
    public void agentSet() {
        feed(to -> to.seesAgentSet = true);
    }

    /** One operator process. It stands in for the SDK: its work queues, its event mapping and its finalizer handling. */
    private final class Leader implements FleetCache.Triggers {
        private final ProcessLife life =
                new ProcessLife(world, Writer.OPERATOR, () -> time.now() >= world.apiDownUntil());
        private final FleetCache cache = new FleetCache(this);
        private final OperatorClient client = new OperatorClient(world.cluster, world.pulls, life);
        private final Reconcilers reconcilers = Reconcilers.create(
                null,
                cache,
                client,
                OperatorClient.PODS,
                time,
                () -> world.newId("g"),
                world.fleetLimit == null ? null : Budget.of(world.fleetLimit));
        private final Map<String, Alarm> queue = new HashMap<>();
        private final Map<String, PlacedPod> seenPods = new HashMap<>();
        private boolean seesAgentSet = world.cluster.hasAgentSet();
        private boolean granting;

        void onNode(String name, NodeView node) {
            var before = cache.node(name).orElse(null);
            if (before == null || node == null || node.differsFrom(before)) {
                node(name);
            }
            cache.putNode(name, node);
        }

        void onGpuNode(String name, GpuNode gpuNode) {
            node(name);
            cache.putGpuNode(name, gpuNode);
        }

        void onPolicy(String name, GpuNodePolicy policy) {
            if (!cache.putPolicy(name, policy)) {
                policy(name);
            }
        }

        void onPod(String key, PlacedPod pod) {
            var before = pod == null ? seenPods.remove(key) : seenPods.put(key, pod);
            if (!Objects.equals(before, pod)) {
                node((pod == null ? before : pod).node());
            }
            cache.putPod(key, pod);
        }

        void onOperandSet(String name, OperandDaemonSet set) {
            if (set != null && !cache.operandSet(name).equals(Optional.of(set))) {
                operandSet(name);
            }
            cache.putOperandSet(name, set);
        }

        @Override
        public void node(String name) {
            Runnable ensureAgents = () -> {
                if (!seesAgentSet) {
                    client.ensureAgentSet();
                }
            };
            enqueue(
                    name,
                    () -> {
                        world.faultRules.deciding(name);
                        return reconcilers
                                .nodes()
                                .reconcileNode(name, ensureAgents)
                                .map(this::delayUntil);
                    },
                    250);
        }

        /** The grant issuer's lock is reentrant, and there is only one thread here, so policies take turns. */
        @Override
        public void policy(String name) {
            enqueue(
                    name,
                    () -> {
                        if (granting) {
                            return Optional.of(delayUntil(time.instant().plusSeconds(10)));
                        }
                        granting = true;
                        world.rules.deciding();
                        try {
                            return cache.policy(name).flatMap(this::dispatch);
                        } finally {
                            granting = false;
                        }
                    },
                    1500);
        }

        /** The operator checks a DaemonSet that it keeps every few seconds. Here that takes minutes. */
        void operandSet(String name) {
            enqueue(
                    name,
                    () -> cache.operandSet(name)
                            .flatMap(reconcilers.operands()::deleteIfUnused)
                            .map(next -> delayUntil(next.plusSeconds(time.between(0, 400)))),
                    40);
        }

        private Optional<Long> dispatch(GpuNodePolicy policy) {
            var finalizers = new ArrayList<>(policy.getFinalizers());
            if (policy.isMarkedForDeletion()) {
                var control = reconcilers.policies().cleanup(policy, null);
                if (control.isRemoveFinalizer() && finalizers.remove(WellKnownKeys.FINALIZER)) {
                    ApiClients.writeUnlessStale(() -> client.writeFinalizers(policy, finalizers));
                }
                return control.getScheduleDelay();
            }
            if (!policy.leaving() && !finalizers.contains(WellKnownKeys.FINALIZER)) {
                finalizers.add(WellKnownKeys.FINALIZER);
                ApiClients.writeUnlessStale(() -> client.writeFinalizers(policy, finalizers));
                return Optional.empty();
            }
            return reconcilers.policies().reconcile(policy, null).getScheduleDelay();
        }

        private long delayUntil(Instant next) {
            return Math.max(0, next.toEpochMilli() - time.millis()) + 20;
        }

        /** The reconcile returns the delay until its next run. */
        private void enqueue(String key, Supplier<Optional<Long>> reconcile, long maxDelay) {
            queue.computeIfAbsent(key, name -> new Alarm(time, () -> run(key, reconcile)))
                    .in(time.between(1, maxDelay));
        }

        private void run(String key, Supplier<Optional<Long>> reconcile) {
            try {
                life.requireAlive();
                world.countPass();
                reconcile.get().ifPresent(queue.get(key)::in);
            } catch (KubernetesClientException retried) {
                queue.get(key).in(Math.max(0, world.apiDownUntil() - time.now()) + time.between(500, 3000));
            } catch (ProcessLife.Killed e) {
                // The next process starts from the watches.
            }
        }
    }
}
