package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.agent.Failure;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.operator.reconcile.FleetCache.PlacedPod;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;

/** What must hold at every write by gpunode, judged on the stored objects, the kernels and the kubelets' records. */
final class Safety implements MemoryCluster.Listener {
    private static final String PAUSED = LabelPause.PAUSED;

    /** What the checker has seen of one node. */
    private static final class Past {
        /** The deploy labels that gpunode created. */
        final Set<String> created = new HashSet<>();

        final Set<String> journals = new HashSet<>();
        final Set<String> clearedGrants = new HashSet<>();
        /** The revisions that it was granted, was set up with, or already matched. */
        final Set<String> allowed = new HashSet<>();
        /** The pods that had a device when the running host write was decided on. */
        Map<String, Allocatable> users = Map.of();

        /** The pods whose device was away when the journal opened. A rollback leaves them as it found them. */
        List<String> unserved = List.of();

        /** An admin's label kept the device plugin off when the last granted change, or the first set-up, ended. */
        boolean pluginWasOff;

        /** A card was unplugged at that time. */
        boolean lackedACard;

        Journal open;
        long openedAt;
        boolean written;
        List<String> before;
    }

    private final World world;
    private final Map<String, Past> pasts = new HashMap<>();

    Safety(World world) {
        this.world = world;
    }

    void adopt(Safety other) {
        other.pasts.forEach((node, past) -> past(node).created.addAll(past.created));
    }

    /** Whether a transition to the revision has ever begun on the node. */
    boolean tried(SimNode node, String revision) {
        return past(node.name).allowed.contains(revision);
    }

    boolean tried(SimNode node, Target target) {
        return past(node.name).allowed.stream()
                .anyMatch(revision -> Target.withRevision(revision).orElse(null) == target);
    }

    /** The journal that the agent last stored on the Node, or null once it is closed. */
    Journal openJournal(SimNode node) {
        return past(node.name).open;
    }

    boolean arrivedWithThePluginOff(SimNode node) {
        return past(node.name).pluginWasOff;
    }

    boolean arrivedWithoutACard(SimNode node) {
        return past(node.name).lackedACard;
    }

    boolean created(SimNode node, String label) {
        return past(node.name).created.contains(label);
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        if (world.writer() == Writer.OTHER) {
            return;
        }
        var node = world.node(name);
        var journal = after.journal().readable().orElse(null);
        unless(journal != null || !after.hasJournal(), "P1 readable journal", () -> name + " has " + after.journal());
        if (!before.labels().equals(after.labels())) {
            var keys = new TreeSet<>(before.labels().keySet());
            keys.addAll(after.labels().keySet());
            keys.stream()
                    .filter(key -> !Objects.equals(
                            before.labels().get(key), after.labels().get(key)))
                    .forEach(key -> label(
                            node, key, before.labels().get(key), after.labels().get(key), journal));
        }
        unless(
                foreignTaints(before).equals(foreignTaints(after)),
                "P4 others' taints stay",
                () -> name + " had " + before.taints() + " and has " + after.taints());
        unless(
                before.taintedBy().isEmpty() || after.taintedBy().isPresent() || !before.hasJournal(),
                "P2 the taint outlasts the journal",
                () -> name + " loses its taint under an open journal");
        if (journal != null) {
            journal(node, journal, after);
        } else if (before.hasJournal()) {
            closed(node, before.journal().readable().orElseThrow(), after);
        }
    }

    private void label(SimNode node, String key, String before, String after, Journal journal) {
        Supplier<String> what = () -> node.name + ": " + key + " goes from " + before + " to " + after
                + ", and was last set to " + node.wishes.get(key);
        var past = past(node.name);
        if (key.startsWith(OperandKind.LABEL_PREFIX)) {
            var kind =
                    OperandKind.revisionsIn(Map.of(key, "")).keySet().iterator().next();
            boolean runs =
                    world.cluster.podFacts(node.name).stream().anyMatch(pod -> pod.runs(kind) && !pod.terminating());
            unless(
                    !runs
                            || before == null
                            || kind == OperandKind.VALIDATOR
                            || DeployLabels.gatesConsumer(kind.deployLabel())
                            || (journal != null && (journal.grant() != null || journal.from() == null)),
                    "P2 a driver pod goes only under a grant",
                    what);
        } else if (key.startsWith(DeployLabels.PREFIX)) {
            var wish = node.wishes.getOrDefault(key, past.created.contains(key) ? "true" : null);
            if (PAUSED.equals(after)) {
                unless(journal != null && journal.labels().containsKey(key), "P1 no pause without an owner", what);
                unless(
                        before != null && !before.equals("false") && !before.contains("paused-for-"),
                        "P4 exact labels",
                        what);
            } else if (before == null) {
                unless(after.equals("true"), "P4 exact labels", what);
                past.created.add(key);
            } else {
                unless(
                        after == null
                                ? past.created.contains(key) && "true".equals(PAUSED.equals(before) ? wish : before)
                                : PAUSED.equals(before) && after.equals(wish),
                        "P4 exact labels",
                        what);
            }
        } else {
            unless(
                    key.startsWith(WellKnownKeys.GROUP) || key.endsWith(".state") || GpuLabelRules.describesGpus(key),
                    "P4 others' labels stay",
                    what);
        }
    }

    private void journal(SimNode node, Journal journal, NodeView object) {
        var past = past(node.name);
        var revision = journal.to().revision();
        if (!past.journals.add(journal.id())) {
            unless(
                    past.open != null
                            && past.open
                                    .to()
                                    .withStopped(journal.to().stopped())
                                    .equals(journal.to()),
                    "P1 a journal keeps its target",
                    () -> node.name + ": " + TraceText.of(journal));
            past.open = journal;
            return;
        }
        // A journal that had ended may have gone with its Node.
        unless(
                past.open == null
                        || !past.written
                        || checkpoint(node).stream()
                                .flatMap(checkpoint -> checkpoint.history().stream())
                                .anyMatch(ended -> ended.id().equals(past.open.id())),
                "P1 a journal is carried through",
                () -> node.name + " drops " + TraceText.of(past.open) + " for " + TraceText.of(journal));
        if (journal.grant() != null) {
            unless(
                    object.taintedBy().equals(Optional.of(journal.grant()))
                            && past.clearedGrants.contains(journal.grant() + revision),
                    "P2 a pause needs a cleared grant and its taint",
                    () -> node.name + " opens " + TraceText.of(journal) + " with taints " + object.taints());
        } else {
            boolean firstSetUp =
                    journal.from() == null && node.kubelet.devices.given().isEmpty();
            unless(
                    firstSetUp || past.allowed.contains(revision) || matches(node, revision),
                    "P2 no ungranted target",
                    () -> node.name + " opens " + TraceText.of(journal));
        }
        past.allowed.add(revision);
        past.open = journal;
        past.openedAt = world.time.now();
        past.written = false;
        var devices = node.kubelet.devices;
        past.unserved = devices.given().keySet().stream()
                .filter(pod -> devices.find(devices.given().get(pod)).isEmpty())
                .toList();
        past.before = GpuStates.onMachineSide(node);
    }

    /** A host that already is as a revision asks takes it on without a transition. */
    private boolean matches(SimNode node, String revision) {
        return checkpoint(node)
                .map(AgentCheckpoint::applied)
                .filter(applied -> applied.revision().equals(revision))
                .isPresent();
    }

    private void closed(SimNode node, Journal journal, NodeView after) {
        var past = past(node.name);
        Supplier<String> what = () -> world.writer() + " closes " + TraceText.of(journal) + " on " + node.name
                + ", whose GPUs are " + GpuStates.of(node.host.summary());
        unless(LabelPause.toRestore(journal.labels(), after.labels()).isEmpty(), "P1 no pause without an owner", what);
        unless(node.child == null, "P1 nothing runs past a blocked write", what);
        unless(world.writer() == Writer.AGENT || !past.written, "P2 only the agent closes an acting journal", what);
        if (past.written && node.upsetAt < past.openedAt && !node.unplugged && !node.hasLostGpu()) {
            var now = GpuStates.onMachineSide(node);
            var wanted = journal.to().assignment().restores()
                    ? List.of("host", "host")
                    : Target.withRevision(journal.to().revision())
                            .map(target -> target.gpus.stream()
                                    .map(GpuStates::machineSide)
                                    .toList())
                            .orElse(now);

            unless(
                    now.equals(wanted)
                            || now.equals(past.before)
                            || ((node.struck || world.mayFail)
                                    && checkpoint(node).stream()
                                            .flatMap(checkpoint -> checkpoint.failures().stream())
                                            .anyMatch(Failure::halfChanged)),
                    "P1 a journal is carried through",
                    what);
        }
        if (!journal.isReapply() && !journal.keepsTarget()) {
            past.pluginWasOff = node.hasSwitchedOff(OperandKind.DEVICE_PLUGIN);
            past.lackedACard = node.unplugged;
        }
        past.open = null;
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        if (after == null) {
            return;
        }
        var grant = after.getSpec().grant();
        if (grant != null && grant.cleared()) {
            past(name).clearedGrants.add(grant.id() + grant.scope().revision());
        }
    }

    @Override
    public void pod(String name, PlacedPod before, PlacedPod after) {
        if (world.writer() != Writer.OTHER) {
            var gpuNode = world.cluster.gpuNodes.get(name);
            var grant = gpuNode == null ? null : gpuNode.getSpec().grant();
            unless(
                    grant != null || world.node(name).recreated,
                    "P2 evictions need a grant",
                    () -> after.facts() + " is evicted with no grant");
        }
    }

    @Override
    public void operandSet(String name, OperandDaemonSet after) {
        if (after == null) {
            unless(
                    world.nodes.stream()
                            .noneMatch(node -> !node.recreated
                                    && world.cluster.pods(node.name).values().stream()
                                            .anyMatch(pod -> pod.facts().name().startsWith(name)
                                                    && !pod.facts().terminating())),
                    "P2 a DaemonSet outlives its pods",
                    () -> name + " is deleted under a pod");
        }
    }

    @Override
    public void configMap(String name, MemoryConfigMaps.Stored after) {
        for (var node : after == null ? world.nodes : List.<SimNode>of()) {
            for (var pod : world.cluster.podFacts(node.name)) {
                var operand = world.cluster.operands.get(Controllers.roleOf(pod));
                unless(
                        operand == null
                                || pod.terminating()
                                || node.recreated
                                || Programs.templateOf(operand).canMount(world.cluster.configMaps),
                        "P2 a ConfigMap's copy outlives its pods",
                        () -> name + " is deleted under " + pod);
            }
        }
    }

    /** NVIDIA's own script may try this in any order. The agent may not. */
    void beforeCommand(SimNode node, List<String> command) {
        unless(
                !(command.contains("rmmod") && command.contains("nvidia"))
                        || Features.GPU_DIRECT_MODULES.stream().noneMatch(node.host::isLoaded),
                "P2 GPUDirect is unloaded before the driver",
                () -> "the agent on " + node.name + " runs " + command);
    }

    void beforeHostWrite(SimNode node, HostWrite write) {
        var past = past(node.name);
        Supplier<String> what = () -> "the agent on " + node.name + " goes on to " + write.describe();
        unless(node.child == null, "P1 nothing runs past a blocked write", what);
        unless(past.open != null && past.open.acting(), "P2 host writes need an acting journal", what);
        past.written = true;
        world.harm.hostWritten(node);
        past.users = new TreeMap<>(node.kubelet.devices.given());
        if (past.open.progress().rollingBack()) {
            past.unserved.forEach(past.users::remove);
        }
    }

    <T> T duringHostWrite(SimNode node, HostWrite write, Supplier<T> effect) {
        var devices = node.kubelet.devices;
        var users = new TreeMap<>(past(node.name).users);
        users.entrySet()
                .removeIf(user -> !devices.given().containsKey(user.getKey())
                        || devices.find(user.getValue()).isEmpty());
        var result = effect.get();
        users.values()
                .forEach(unit -> unless(
                        devices.find(unit).isPresent(),
                        "P2 no pod loses its GPU",
                        () -> "to " + write.describe() + " on " + node.name + " takes " + unit.id() + " from a pod"));
        return result;
    }

    static Optional<AgentCheckpoint> checkpoint(SimNode node) {
        return AgentCheckpoint.read(node.host.files().get(AgentCheckpoint.PATH)).readable();
    }

    private Past past(String node) {
        return pasts.computeIfAbsent(node, name -> new Past());
    }

    private static List<Taint> foreignTaints(NodeView node) {
        return node.taints().stream()
                .filter(taint -> !taint.getKey().equals(WellKnownKeys.TRANSITION_TAINT)
                        && !taint.getKey().equals(WellKnownKeys.UNHEALTHY_TAINT))
                .toList();
    }
}
