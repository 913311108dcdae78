package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.DisruptionScope;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.TransitionPlan;
import dev.gpunode.core.plan.Validation;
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
    static Optional<Decision> markers(
            Observation observed, @Nullable ResolvedTarget target, @Nullable ResolvedTarget left) {
        var unlinked = target == null
                ? List.<DeviceFiles.Node>of()
                : observed.service(target).unlinkedNodes();
        if (!unlinked.isEmpty()) {
            return Optional.of(new Decision.LinkDevices(unlinked));
        }
        var owned = Stream.concat(ownMarkers(observed, target).stream(), ownMarkers(observed, left).stream())
                .toList();
        var wanted = target == null || Operand.allOf(target).isEmpty()
                ? Map.<String, String>of()
                : observed.service(target).markers();
        return owned.stream()
                .filter(name -> !Objects.equals(
                        wanted.get(name), observed.host().markers().get(name)))
                .findFirst()
                .map(name -> new Decision.Mark(name, wanted.get(name)));
    }

    private static List<String> ownMarkers(Observation observed, @Nullable ResolvedTarget target) {
        return target == null ? List.of() : observed.service(target).ownMarkers();
    }

    /**
     * A GPU that was away while the validator looked is treated like any card that has come back: the validator and the plugins
     * start again. That is tried only a few times in a row, so that a GPU which no container sees does not keep the node busy.
     */
    static Optional<Decision> revalidation(Observation observed) {
        var checkpoint = observed.checkpoint();
        var latest = checkpoint.history().stream()
                .skip(Math.max(0, checkpoint.history().size() - REVALIDATIONS));
        long tries = latest.filter(past -> past.grant() == null
                        && past.bootId().equals(observed.host().bootId()))
                .count();
        return Optional.ofNullable(checkpoint.applied())
                .filter(applied -> tries < REVALIDATIONS)
                .flatMap(applied -> observed.service(applied).validation())
                .map(shown -> shown instanceof Validation.Saw saw ? saw.missing() : List.<PciAddress>of())
                .filter(missing -> !checkpoint.lost().containsAll(missing))
                .map(missing -> new Decision.Save(
                        checkpoint.withLost(Stream.concat(checkpoint.lost().stream(), missing.stream())
                                .distinct()
                                .toList())));
    }

    /** A deploy label that the agent created goes when its operand has, unless someone has given it a value of their own. */
    static Optional<Decision> createdLabels(Observation observed) {
        var checkpoint = observed.checkpoint();
        var spare = spareLabels(checkpoint, checkpoint.applied());
        var change = withoutSpareLabels(observed, checkpoint.applied(), NodeChange.NONE);
        if (!change.equals(NodeChange.NONE)) {
            return Optional.of(new Decision.Patch(
                    change, "remove " + Messages.some(change.labels().keySet())));
        }
        return spare.isEmpty()
                ? Optional.empty()
                : Optional.of(new Decision.Save(checkpoint.withCreated(checkpoint.created().stream()
                        .filter(key -> !spare.contains(key))
                        .toList())));
    }

    /** Adds to a change the removal of each spare label that would be true after it. */
    static NodeChange withoutSpareLabels(Observation observed, @Nullable ResolvedTarget target, NodeChange change) {
        var whole = change;
        for (var key : spareLabels(observed.checkpoint(), target)) {
            var value = change.labels()
                    .getOrDefault(
                            key, Optional.ofNullable(observed.node().labels().get(key)));
            whole = value.equals(Optional.of("true")) ? whole.label(key, null) : whole;
        }
        return whole;
    }

    private static List<String> spareLabels(AgentCheckpoint checkpoint, @Nullable ResolvedTarget target) {
        var needed = Operand.allOf(target).stream()
                .map(operand -> operand.kind().deployLabel())
                .toList();
        return checkpoint.created().stream()
                .filter(key -> !needed.contains(key))
                .toList();
    }

    /** Add-ons start in the patch that ends the pause, so that none ever sees a host that is half way. */
    static List<Operand> undeployedAddOns(Observation observed, @Nullable ResolvedTarget target) {
        var labels = observed.node().labels();
        return Operand.allOf(target).stream()
                .filter(operand -> operand.kind().isAddOn()
                        && !(operand.revision().equals(labels.get(operand.kind().revisionLabel()))
                                && labels.containsKey(operand.kind().deployLabel())))
                .toList();
    }

    /** Stores the journal, and pauses whatever has been enabled since it last paused. */
    static NodeChange pauseAgain(Observation observed, Journal journal) {
        var earlier = new TreeMap<>(
                LabelPause.toRestore(journal.labels(), observed.node().labels()));
        earlier.putAll(toPause(observed, journal.from(), journal.to()));
        return LabelPause.pause(
                journal.withLabels(earlier).with(journal.progress().resumed(null)));
    }

    /** The mirror hears of a created label before the Node does. */
    static Decision deploy(
            Observation observed, List<Operand> operands, NodeChange along, Function<NodeChange, Decision> send) {
        var change = along;
        var created = new TreeSet<>(observed.checkpoint().created());
        for (var operand : operands) {
            var kind = operand.kind();
            change = change.label(kind.revisionLabel(), operand.revision());
            if (!observed.node().labels().containsKey(kind.deployLabel())) {
                change = change.label(kind.deployLabel(), "true");
                created.add(kind.deployLabel());
            }
        }
        return observed.checkpoint().created().containsAll(created)
                ? send.apply(change)
                : new Decision.Save(observed.checkpoint().withCreated(List.copyOf(created)));
    }

    static NodeChange retire(Step.Retire step, NodeChange along) {
        var change = along;
        for (var kind : step.kinds()) {
            change = change.label(kind.revisionLabel(), null);
        }
        return change;
    }

    /** The second part of the pause, for when the other paused pods, and under a grant the claim holders, have gone. */
    static Optional<Decision> pauseDraPlugin(Observation observed, Journal journal, TransitionPlan route) {
        var earlier = LabelPause.enabled(observed.node().labels()).get(DeployLabels.DRA_PLUGIN);
        if (earlier == null
                || new DisruptionScope(route).gpus().isEmpty()
                || (journal.grant() == null && observed.cluster().hasClaims())) {
            return Optional.empty();
        }
        var labels = new TreeMap<>(journal.labels());
        labels.put(DeployLabels.DRA_PLUGIN, earlier);
        var change = NodeChange.NONE
                .annotate(WellKnownKeys.JOURNAL, journal.withLabels(labels).write())
                .label(DeployLabels.DRA_PLUGIN, LabelPause.PAUSED);
        return Optional.of(new Decision.Patch(change, "pause the DRA plugin"));
    }

    /** The labels to pause first. A toolkit of ours stays out, as it has to start again before the transition may end. */
    static Map<String, String> toPause(Observation observed, @Nullable ResolvedTarget from, ResolvedTarget to) {
        var labels = new TreeMap<>(LabelPause.enabled(observed.node().labels()));
        labels.remove(DeployLabels.DRA_PLUGIN);
        Stream.concat(Operand.allOf(from).stream(), Operand.allOf(to).stream())
                .filter(operand -> !operand.kind().isAddOn())
                .forEach(operand -> labels.remove(operand.kind().deployLabel()));
        return labels;
    }
}
