package dev.gpunode.core.agent;
import dev.gpunode.core.operand.DeployLabels;

import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.plan.Route;
import dev.gpunode.core.plan.Scope;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Validation;
import dev.gpunode.api.Names;
import dev.gpunode.api.Phrases;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The small upkeep that disrupts nothing: readiness markers, and the deploy labels that the agent created. */
final class Housekeeping {
    private static final int REVALIDATIONS = 4;

    private Housekeeping() {}

    /**
     * Makes the markers say what is true of the host and this target, after making the links in /dev/char that they wait for.
     *
     * @param left the other end of an open transition, whose markers must not outlive it
     */
    static Optional<Decision> markers(Facts facts, @Nullable AppliedTarget target, @Nullable AppliedTarget left) {
        var unlinked = target == null
                ? List.<DeviceFiles.Node>of()
                : facts.service(target).unlinkedNodes();
        if (!unlinked.isEmpty()) {
            return Optional.of(new Decision.LinkDevices(unlinked));
        }
        var owned = Stream.concat(ownMarkers(facts, target).stream(), ownMarkers(facts, left).stream()).toList();
        var wanted = target == null || Operand.allOf(target).isEmpty()
                ? Map.<String, String>of()
                : facts.service(target).markers();
        return owned.stream().filter(name -> !Objects.equals(
                                wanted.get(name), facts.host().markers().get(name))).findFirst()
                .map(name -> new Decision.Mark(name, wanted.get(name)));
    }

    private static List<String> ownMarkers(Facts facts, @Nullable AppliedTarget target) {
        return target == null ? List.of() : facts.service(target).ownMarkers();
    }

    /**
     * A GPU that was away while the validator looked is treated like any card that has come back: the validator and the plugins
     * start again. That is tried only a few times in a row, so that a GPU which no container sees does not keep the node busy.
     */
    static Optional<Decision> revalidation(Facts facts) {
        var mirror = facts.mirror();
        var latest = mirror.history().stream().skip(Math.max(0, mirror.history().size() - REVALIDATIONS));
        long tries = latest.filter(past -> past.grant() == null
                        && past.bootId().equals(facts.host().bootId()))
                .count();
        return Optional.ofNullable(mirror.applied())
                .filter(applied -> tries < REVALIDATIONS)
                .flatMap(applied -> facts.service(applied).validation())
                .map(shown -> shown instanceof Validation.Saw saw ? saw.missing() : List.<PciAddress>of())
                .filter(missing -> !mirror.lost().containsAll(missing))
                .map(missing ->
                        new Decision.Save(mirror.withLost(Stream.concat(mirror.lost().stream(), missing.stream()).distinct().toList())));
    }

    /** A deploy label that the agent created goes when its operand has, unless someone has given it a value of their own. */
    static Optional<Decision> createdLabels(Facts facts) {
        var mirror = facts.mirror();
        var spare = spareLabels(mirror, mirror.applied());
        var change = withoutSpareLabels(facts, mirror.applied(), NodeChange.NONE);
        if (!change.equals(NodeChange.NONE)) {
            return Optional.of(new Decision.Patch(
                    change, "remove " + Phrases.some(change.labels().keySet())));
        }
        return spare.isEmpty()
                ? Optional.empty()
                : Optional.of(new Decision.Save(
                        mirror.withCreated(mirror.created().stream().filter(key -> !spare.contains(key)).toList())));
    }

    /** Adds to a change the removal of each spare label that would be true after it. */
    static NodeChange withoutSpareLabels(Facts facts, @Nullable AppliedTarget target, NodeChange change) {
        var whole = change;
        for (var key : spareLabels(facts.mirror(), target)) {
            var value = change.labels()
                    .getOrDefault(key, Optional.ofNullable(facts.node().labels().get(key)));
            whole = value.equals(Optional.of("true")) ? whole.label(key, null) : whole;
        }
        return whole;
    }

    private static List<String> spareLabels(Mirror mirror, @Nullable AppliedTarget target) {
        var needed = Operand.allOf(target).stream().map(operand -> operand.kind().deployLabel()).toList();
        return mirror.created().stream().filter(key -> !needed.contains(key)).toList();
    }

    /** Add-ons start in the patch that ends the pause, so that none ever sees a host that is half way. */
    static List<Operand> undeployedAddOns(Facts facts, @Nullable AppliedTarget target) {
        var labels = facts.node().labels();
        return Operand.allOf(target).stream().filter(operand -> operand.kind().isAddOn()
                        && !(operand.revision().equals(labels.get(operand.kind().revisionLabel()))
                                && labels.containsKey(operand.kind().deployLabel()))).toList();
    }

    /** Stores the journal, and pauses whatever has been enabled since it last paused. */
    static NodeChange pauseAgain(Facts facts, Journal journal) {
        var earlier = new TreeMap<>(
                LabelPause.toRestore(journal.labels(), facts.node().labels()));
        earlier.putAll(toPause(facts, journal.from(), journal.to()));
        return LabelPause.pause(
                journal.withLabels(earlier).with(journal.progress().resumed(null)));
    }

    /** The mirror hears of a created label before the Node does. */
    static Decision deploy(Facts facts, List<Operand> operands, NodeChange along, Function<NodeChange, Decision> send) {
        var change = along;
        var created = new TreeSet<>(facts.mirror().created());
        for (var operand : operands) {
            var kind = operand.kind();
            change = change.label(kind.revisionLabel(), operand.revision());
            if (!facts.node().labels().containsKey(kind.deployLabel())) {
                change = change.label(kind.deployLabel(), "true");
                created.add(kind.deployLabel());
            }
        }
        return facts.mirror().created().containsAll(created)
                ? send.apply(change)
                : new Decision.Save(facts.mirror().withCreated(List.copyOf(created)));
    }

    static NodeChange retire(Step.Retire step, NodeChange along) {
        var change = along;
        for (var kind : step.kinds()) {
            change = change.label(kind.revisionLabel(), null);
        }
        return change;
    }

    /** The second part of the pause, for when the other paused pods, and under a grant the claim holders, have gone. */
    static Optional<Decision> pauseDraPlugin(Facts facts, Journal journal, Route route) {
        var earlier = LabelPause.enabled(facts.node().labels()).get(DeployLabels.DRA_PLUGIN);
        if (earlier == null
                || new Scope(route).gpus().isEmpty()
                || (journal.grant() == null && facts.cluster().hasClaims())) {
            return Optional.empty();
        }
        var labels = new TreeMap<>(journal.labels());
        labels.put(DeployLabels.DRA_PLUGIN, earlier);
        var change = NodeChange.NONE
                .annotate(Names.JOURNAL, journal.withLabels(labels).write())
                .label(DeployLabels.DRA_PLUGIN, LabelPause.PAUSED);
        return Optional.of(new Decision.Patch(change, "pause the DRA plugin"));
    }

    /** The labels to pause first. A toolkit of ours stays out, as it has to start again before the transition may end. */
    static Map<String, String> toPause(Facts facts, @Nullable AppliedTarget from, AppliedTarget to) {
        var labels = new TreeMap<>(LabelPause.enabled(facts.node().labels()));
        labels.remove(DeployLabels.DRA_PLUGIN);
        Stream.concat(Operand.allOf(from).stream(), Operand.allOf(to).stream())
                .filter(operand -> !operand.kind().isAddOn())
                .forEach(operand -> labels.remove(operand.kind().deployLabel()));
        return labels;
    }
}
