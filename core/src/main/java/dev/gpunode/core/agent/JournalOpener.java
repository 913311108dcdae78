package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Maintenance;
import dev.gpunode.core.journal.Progress;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.step.Step;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Drafts a journal, and opens it as soon as the node has been drained for it.
 *
 * @param drainedFor the grant for which the operator has drained the node, or null in every phase but {@link Phase#DRAINED}
 */
record JournalOpener(Observation observed, @Nullable Grant drainedFor) {

    /** Opens the journal if the node has been drained for the request. Otherwise it asks for a grant. */
    Decision withGrant(DisruptionRequest request, List<String> plan, Function<@Nullable String, Journal> journalUnder) {
        var draft = journalUnder.apply(null);
        return tooLarge(draft)
                .orElseGet(() -> drainedFor != null && mayUse(drainedFor, request)
                        ? open(journalUnder.apply(drainedFor.id()))
                        : AgentReports.requesting(observed, request, plan, draft));
    }

    Decision withGrant(Plan.Change change, @Nullable Maintenance maintenance) {
        var request =
                TransitionStarter.requestFor(change).withPurpose(maintenance == null ? null : maintenance.purpose());
        var plan = change.transition().steps().stream().map(Step::describe).toList();
        return withGrant(request, plan, grant -> draft(change, grant, maintenance));
    }

    private boolean mayUse(Grant grant, DisruptionRequest request) {
        return grant.covers(request)
                && hasTaintOf(grant)
                && !grant.isUsedIn(observed.checkpoint().history());
    }

    Optional<Decision> tooLarge(Journal draft) {
        return observed.blockers()
                .journalTooLarge(draft)
                .map(blocker -> AgentReports.blocked(observed, List.of(blocker)));
    }

    /**
     * The agent pauses only a Node that carries the grant's taint. The pause is conditional on this version of the Node, so it cannot
     * succeed after the operator has removed the taint.
     *
     * @implNote Rule: pause-needs-taint
     */
    private boolean hasTaintOf(Grant grant) {
        return observed.node().isTaintedBy(grant);
    }

    /** The state file is saved first, because a host that cannot store it must not be paused. */
    Decision open(Journal journal) {
        var checkpoint = observed.checkpoint().withFirstSeenOf(journal);
        if (!observed.stored().readable().equals(Optional.of(checkpoint))) {
            return new Decision.Save(checkpoint);
        }
        var labels = Messages.count(journal.labels().size(), "label");
        return new HealthMonitor(observed)
                .quarantineBefore(journal)
                .orElse(new Decision.Patch(LabelPause.pause(journal), "open a journal and pause " + labels));
    }

    Journal draft(Plan.Change change, @Nullable String grant, @Nullable Maintenance maintenance) {
        var to = change.target();
        var resets = maintenance == null ? List.<PciAddress>of() : maintenance.resets();
        var bindings = to.cards().stream().flatMap(card -> card.functions().stream());
        var before = new LinkedHashSet<DriverBinding>();
        for (var wanted : bindings.toList()) {
            observed.host().find(wanted).ifPresent(function -> before.add(currentBinding(function, wanted, resets)));
        }
        var scope = PciFunction.addresses(change.transition().scope().gpus());
        return draft(to, grant, List.copyOf(before), change.running(), scope, maintenance);
    }

    /** A reboot needs nothing from the host, which may be unreadable. Its other steps are planned after the boot. */
    Journal draftReboot(ResolvedTarget to, @Nullable String grant, Maintenance maintenance) {
        return draft(to, grant, List.of(), List.of(), List.of(), maintenance).withReboot(grant, observed.bootId());
    }

    private Journal draft(
            ResolvedTarget to,
            @Nullable String grant,
            List<DriverBinding> before,
            List<HostGpuClient> running,
            List<PciAddress> scope,
            @Nullable Maintenance maintenance) {
        var from = observed.checkpoint().applied();
        var now = observed.now();
        var progress = Progress.start(
                observed.bootId(), to.assignment().transitionTimeout().after(now));
        var labels = new OperandLabels(observed).toPause(from, to);
        return new Journal(
                observed.freshId(),
                grant,
                labels,
                from,
                to,
                before,
                running,
                now,
                false,
                progress,
                scope,
                maintenance,
                null);
    }

    /** The partitioning is recorded only if the target changes it, or a reset destroys it. */
    private DriverBinding currentBinding(PciFunction function, DriverBinding wanted, List<PciAddress> resets) {
        var usage = Objects.requireNonNull(observed.usage(), "a change is planned only after an inspection");
        var layers = wanted.division();
        if (layers == null
                && resets.contains(function.address())
                && observed.host().migOf(function).inMigMode()) {
            layers = new GpuPartitioning(Map.of(), null, false);
        }
        var partitioning =
                layers == null ? null : new PartitionPlanner(function, layers, observed.host(), usage).present();
        return usage.bindingOf(function).with(partitioning);
    }
}
