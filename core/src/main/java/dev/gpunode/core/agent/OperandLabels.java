package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.TransitionPlan;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Computes the changes to a Node's deploy labels and revision labels that pause, start and stop its operands. */
record OperandLabels(Observation observed) {

    /** Returns the labels to pause first, with their values. gpunode's own toolkit is not paused, because it must start before the end. */
    Map<String, String> toPause(@Nullable ResolvedTarget from, ResolvedTarget to) {
        var paused = new TreeMap<>(LabelPause.enabled(labels()));
        if (!ownsDraDriver() || hasPodWithClaim()) {
            paused.remove(DeployLabels.DRA_PLUGIN);
        }
        Stream.concat(Operand.lastingIn(from).stream(), Operand.lastingIn(to).stream())
                .filter(operand -> !operand.kind().isAddOn())
                .forEach(operand -> paused.remove(operand.kind().deployLabel()));
        return paused;
    }

    /**
     * The DRA driver is not paused together with the other labels while a pod needs it in order to terminate.
     *
     * @implNote Rule: claims-need-dra-driver
     */
    private boolean hasPodWithClaim() {
        return observed.pods().stream().anyMatch(PodView::mayClaimGpu);
    }

    /** Stores the journal, and pauses every label that has been enabled since the last pause. */
    NodeChange pauseAgain(Journal journal) {
        var earlier = new TreeMap<>(LabelPause.toRestore(journal.labels(), labels()));
        earlier.putAll(toPause(journal.from(), journal.to()));
        return withoutClaimCheck(LabelPause.pause(
                journal.withLabels(earlier).with(journal.progress().withResumedAt(null))));
    }

    private NodeChange withoutClaimCheck(NodeChange change) {
        var label = OperandKind.CLAIM_CHECK.revisionLabel();
        return labels().containsKey(label) ? change.label(label, null) : change;
    }

    /** gpunode's own DRA driver restarts with every transition, because it lists the devices only when it starts. */
    private boolean ownsDraDriver() {
        return labels().containsKey(OperandKind.DRA_DRIVER.revisionLabel());
    }

    /** Whether gpunode's own DRA driver has yet to be paused, which even a transition without steps must do. */
    boolean mustRestartDraDriver() {
        return ownsDraDriver() && isDraDriverEnabled();
    }

    boolean mustPauseDraDriver(TransitionPlan plan) {
        return isDraDriverEnabled() && (ownsDraDriver() || !plan.scope().gpus().isEmpty());
    }

    private boolean isDraDriverEnabled() {
        return LabelPause.enabled(labels()).containsKey(DeployLabels.DRA_PLUGIN);
    }

    /** Pods with claims need the DRA driver in order to stop. It is paused last, when they and the other paused pods have gone. */
    Optional<Decision> pauseDraDriver(Journal journal, TransitionPlan plan) {
        boolean hasUndrainedClaims = !ownsDraDriver()
                && journal.grant() == null
                && observed.cluster().hasClaims();
        if (!mustPauseDraDriver(plan) || !plan.scope().podsAtRisk().isEmpty() || hasUndrainedClaims) {
            return Optional.empty();
        }
        var earlier = new TreeMap<>(journal.labels());
        earlier.put(DeployLabels.DRA_PLUGIN, labels().get(DeployLabels.DRA_PLUGIN));
        var change = store(journal.withLabels(earlier)).label(DeployLabels.DRA_PLUGIN, LabelPause.PAUSED);
        return Optional.of(new Decision.Patch(change, "pause the DRA plugin"));
    }

    /** Returns the change that stores a journal. Label changes that must happen together with it are added to the same patch. */
    static NodeChange store(Journal journal) {
        return NodeChange.NONE.annotate(WellKnownKeys.JOURNAL, journal.write());
    }

    /** Adds the removal of the operands' revision labels to a change. */
    static NodeChange retire(List<OperandKind> kinds, NodeChange base) {
        var change = base;
        for (var kind : kinds) {
            change = change.label(kind.revisionLabel(), null);
        }
        return change;
    }

    /** Adds the operands' labels to a change, and sends it. A deploy label that has to be created is first recorded in the state file. */
    Decision deploy(List<Operand> operands, NodeChange base, Function<NodeChange, Decision> send) {
        var change = base;
        var known = observed.checkpoint().created();
        var created = new TreeSet<>(known);
        for (var operand : operands) {
            var kind = operand.kind();
            change = change.label(kind.revisionLabel(), operand.revision());
            if (!labels().containsKey(kind.deployLabel())) {
                change = change.label(kind.deployLabel(), "true");
                created.add(kind.deployLabel());
            } else if (wasSetByAnother(kind, base)) {
                created.remove(kind.deployLabel());
            }
        }
        boolean recorded = created.equals(Set.copyOf(known));
        return recorded ? send.apply(change) : observed.save(copy -> copy.created = List.copyOf(created));
    }

    /**
     * Whether someone else has set the deploy label, between its record in the state file and the agent's patch. The
     * agent's own label would be paused by now, unless it is that of a DRA driver which is not running.
     */
    private boolean wasSetByAnother(OperandKind kind, NodeChange base) {
        var applied = observed.checkpoint().applied();
        return kind.isAddOn()
                && !(kind == OperandKind.DRA_DRIVER && applied != null && applied.usesDra())
                && "true".equals(labels().get(kind.deployLabel()))
                && !labels().containsKey(kind.revisionLabel())
                && !base.labels().containsKey(kind.deployLabel());
    }

    /** Add-ons start in the patch that ends the pause, so that none of them sees a half-changed host. */
    List<Operand> undeployedAddOns(@Nullable ResolvedTarget target) {
        return Operand.allOf(target).stream()
                .filter(operand -> operand.kind().isAddOn() && !isDeployed(operand))
                .toList();
    }

    private boolean isDeployed(Operand operand) {
        var kind = operand.kind();
        return operand.revision().equals(labels().get(kind.revisionLabel()))
                && labels().containsKey(kind.deployLabel());
    }

    /** Restores the paused labels and removes the journal. Labels that the agent created, and that the target does not need, are removed. */
    NodeChange endPause(Journal journal, @Nullable ResolvedTarget target) {
        return withoutClaimCheck(removeUnused(unused(target), LabelPause.restore(journal.labels(), labels())));
    }

    /** A deploy label that the agent created is removed with its operand, unless someone has given it another value. */
    Optional<Decision> removeUnused() {
        var unused = unused(observed.checkpoint().applied());
        if (unused.isEmpty()) {
            return Optional.empty();
        }
        var change = removeUnused(unused, NodeChange.NONE);
        if (!change.labels().isEmpty()) {
            var removed = Messages.some(change.labels().keySet());
            return Optional.of(new Decision.Patch(change, "remove " + removed));
        }
        var kept = observed.checkpoint().created().stream().filter(key -> !unused.contains(key));
        return Optional.of(observed.save(copy -> copy.created = kept.toList()));
    }

    private NodeChange removeUnused(List<String> unused, NodeChange base) {
        var change = base;
        for (var key : unused) {
            var valueAfter = base.labels().getOrDefault(key, Optional.ofNullable(labels().get(key)));
            change = valueAfter.equals(Optional.of("true")) ? change.label(key, null) : change;
        }
        return change;
    }

    private List<String> unused(@Nullable ResolvedTarget target) {
        if (ownsDraDriver() && (target == null || !target.usesDra())) {
            // A pod with a claim has stopped the rollback, and needs the DRA driver in order to terminate.
            return List.of();
        }
        var unused = new ArrayList<>(observed.checkpoint().created());
        for (var operand : Operand.allOf(target)) {
            unused.removeIf(operand.kind().deployLabel()::equals);
        }
        return unused;
    }

    private Map<String, String> labels() {
        return observed.node().labels();
    }
}
