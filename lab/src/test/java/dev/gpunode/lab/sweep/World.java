package dev.gpunode.lab.sweep;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** One run: a cluster, the operator and some nodes, on one thread and one virtual clock. */
final class World implements MemoryCluster.Listener {
    static final String POLICY = "gpus";

    /** Longer than any timeout or back-off of gpunode under the sweep's policies. */
    private static final long CALM = 25 * Timeline.MINUTE;

    private static final int MAX_WRITES = 3000;
    private static final int MAX_PASSES = 20_000;

    final Timeline time;
    final MemoryCluster cluster;
    final Safety safety;
    final RolloutRules rules;
    final Harm harm;
    final SharingRules sharing = new SharingRules(this);
    final GpuLabelRules gpuLabels = new GpuLabelRules(this);
    final FaultRules faultRules = new FaultRules(this);
    final RepairRules repairs = new RepairRules(this);
    final SoakRules soaks = new SoakRules(this);
    final ProviderRules providers = new ProviderRules(this);
    final SimOperator operator;
    final Pulls pulls = new Pulls(this);
    final List<SimNode> nodes = new ArrayList<>();
    final boolean audited;
    final Fleet fleet;

    WriteFault.Source strikes = (writer, node, place) -> WriteFault.NONE;
    boolean workloads = true;
    boolean workloadsEnd;
    /** The policy's onLeave. */
    boolean restores;
    /** The policy has been deleted. */
    boolean left;

    /** The policy has been deleted, and is about to be created again. */
    boolean policyAway;

    boolean refusesDaemonSets;
    int priority;
    /** The revision that the admin has approved, or null. */
    String approved;

    Target target;
    RolloutSettings pace = RolloutSettings.ONE_BY_ONE;
    HealthPolicy health = HealthPolicy.UNSET;

    /** The chart's fleet.maxUnavailable, or null. */
    Integer fleetLimit;

    /** Each node gets a pod on each of its GPUs, and one pod that has no GPU. */
    boolean crowded;

    /** A script injects faults into the hosts itself, so a rollback may fail for a while. The verdict ignores this. */
    boolean mayFail;

    List<Consumer<World>> script;
    int writes;
    int passes;

    private final Map<String, SimNode> byName = new HashMap<>();
    private Writer writing = Writer.OTHER;
    private long apiDownUntil;
    private long busyUntil;
    private int ids;
    private boolean podsCounted;

    /** @param trace receives a line for each event, or null */
    World(long seed, Fleet fleet, int size, boolean audited, List<String> trace) {
        this.audited = audited;
        this.fleet = fleet;
        time = new Timeline(seed, trace);
        cluster = new MemoryCluster(time);
        cluster.dra.claims = (name, pods) -> node(name).claims.read(pods);
        safety = new Safety(this);
        rules = new RolloutRules(this);
        harm = new Harm(this);
        operator = new SimOperator(this);
        List.of(safety, rules, harm, sharing, gpuLabels, faultRules, repairs, soaks, providers, operator, this)
                .forEach(cluster::listen);
        for (int i = 0; i < size; i++) {
            register();
        }
    }

    /** A node that gpunode has never seen joins the cluster. */
    void addNode() {
        rules.joins("gpu-" + nodes.size());
        register();
    }

    private void register() {
        var node = new SimNode(this, "gpu-" + nodes.size(), fleet.hardware());
        nodes.add(node);
        byName.put(node.name, node);
        node.register();
        node.wish(Controllers.FOREIGN_LABEL, "true");
        node.wish(DeployLabels.PREFIX + "client", "custom");
        node.wish(DeployLabels.PREFIX + "nvsm", "false");
    }

    SimNode node(String name) {
        return byName.get(name);
    }

    void apply(Target newTarget, RolloutSettings newPace) {
        target = newTarget;
        pace = newPace;
        if (!policyAway) {
            time.tell(() -> "ADMIN applies " + target + " (" + revision() + "), " + pace
                    + (revision().equals(approved) ? ", approved" : ""));
            if (target.features.repository() != null) {
                cluster.configMaps.apply(Features.CONFIG_MAP, target.features.configMapData());
            }
            cluster.apply(POLICY, target.spec(pace, health, restores, priority, approved));
        }
        busyFor(0);
    }

    /** Gives the policy these settings. The nodes get the pods that show whether a reset or a reboot evicts the right ones. */
    void use(HealthPolicy settings) {
        time.tell(() -> "ADMIN chooses " + settings);
        health = settings;
        crowded = true;
        nodes.forEach(node -> node.kubelet.wake());
        if (target != null) {
            apply(target, pace);
            time.pass(10 * Timeline.SECOND);
        }
    }

    /** A new value of the chart restarts the operator. */
    void limitFleet(int limit) {
        time.tell(() -> "ADMIN sets fleet.maxUnavailable to " + limit);
        fleetLimit = limit;
        operator.kill(Timeline.SECOND);
    }

    String revision() {
        return target.revision(priority);
    }

    void leave() {
        time.tell(() -> "ADMIN deletes the policy, whose onLeave is " + (restores ? "Restore" : "Keep"));
        left = true;
        cluster.deletePolicy(POLICY);
        busyFor(0);
    }

    /** Records a change, if this world is being recorded for a replay. */
    void record(Consumer<World> change) {
        if (script != null) {
            long at = time.now();
            script.add(copy -> {
                copy.time.skipTo(at);
                change.accept(copy);
            });
        }
    }

    /** Brings this new world to the final state of a recorded one. */
    void repeat(World recorded) {
        workloads = false;
        recorded.script.forEach(change -> change.accept(this));
        target = recorded.target;
        pace = recorded.pace;
        restores = recorded.restores;
        ids = recorded.ids;
        cluster.adopt(recorded.cluster);
        safety.adopt(recorded.safety);
        rules.adopt(recorded.rules);
        operator.watches().forEach(Watch::deliver);
        nodes.forEach(node -> node.agent.watches().forEach(Watch::deliver));
        workloads = true;
    }

    String newId(String prefix) {
        return prefix + ++ids;
    }

    Writer writer() {
        return writing;
    }

    <T> T as(Writer writer, Supplier<T> effect) {
        writing = writer;
        try {
            return effect.get();
        } finally {
            writing = Writer.OTHER;
        }
    }

    WriteFault nextWrite(Writer writer, String node, WriteFault.Place place, Supplier<String> what) {
        Violation.unless(
                ++writes < MAX_WRITES,
                "P5 it comes to rest",
                () -> "the writes never end; the last: " + writer + " " + what.get());
        busyFor(0);
        return strikes.at(writer, node == null ? null : node(node), place);
    }

    void countPass() {
        Violation.unless(++passes < MAX_PASSES, "P5 it comes to rest", () -> "the passes never end");
    }

    long apiDownUntil() {
        return apiDownUntil;
    }

    void stopApi(long duration) {
        apiDownUntil = Math.max(apiDownUntil, time.now() + duration);
        operator.watches().forEach(watch -> watch.stall(duration, true));
        for (var node : nodes) {
            node.agent.watches().forEach(watch -> watch.stall(duration, true));
            time.after(duration, node::reconnected);
        }
    }

    /** Keeps {@link #settle} from returning before this time has passed. */
    void busyFor(long duration) {
        busyUntil = Math.max(busyUntil, time.now() + duration);
    }

    /** Runs until every fault has ended, and gpunode has written nothing for a long while. */
    void settle() {
        settle(CALM);
    }

    void settle(long calm) {
        while (time.now() < busyUntil + calm) {
            time.pass(busyUntil + calm - time.now());
        }
    }

    /** Updates the DaemonSets' status, as their controller does. */
    void countOperandPods() {
        if (podsCounted) {
            return;
        }
        for (var set : List.copyOf(cluster.operandSets.values())) {
            boolean empty = cluster.nodes.values().stream()
                    .noneMatch(node -> Controllers.selects(set, node)
                            || cluster.pods(node.name()).keySet().stream().anyMatch(pod -> pod.startsWith(set.name())));
            cluster.setEmpty(set, empty);
        }
        podsCounted = true;
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        if (writing != Writer.OTHER) {
            record(copy -> copy.cluster.putNode(name, after));
        }
        node(name).agent.nodes.send(name, after);
        node(name).kubelet.wake();
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        node(name).agent.gpuNodes.send(name, after);
    }

    @Override
    public void pod(String node, PlacedPod before, PlacedPod after) {
        podsCounted &= before != null && after != null;
        node(node).agent.pods.send(node, cluster.podFacts(node));
        node(node).kubelet.wake();
    }

    @Override
    public void operandSet(String name, OperandDaemonSet after) {
        if (writing != Writer.OTHER && after != null) {
            record(copy -> copy.cluster.createOperandSet(after, cluster.operands.get(name)));
        }
        podsCounted = false;
        nodes.forEach(node -> node.kubelet.wake());
    }

    @Override
    public void configMap(String name, MemoryConfigMaps.Stored after) {
        record(copy -> copy.cluster.configMaps.put(name, after));
        nodes.forEach(node -> node.kubelet.wake());
    }

    @Override
    public void agentSet() {
        record(copy -> copy.cluster.createAgentSet());
        nodes.forEach(node -> node.kubelet.wake());
    }
}
