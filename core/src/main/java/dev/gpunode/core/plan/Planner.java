package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.RevisionAliases;
import dev.gpunode.core.operand.TemplateVersions;
import dev.gpunode.core.operand.VariableValues;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Compares a host with a target.
 *
 * @param where how messages name the host, such as "node gpu-1"
 * @param usage null until a plan asks for it
 */
public record Planner(
        String where, Host host, @Nullable DeviceUsage usage, LastAppliedState past, NodeClusterState cluster) {

    /** Plans for all of the host's GPUs. */
    public Plan toReach(Assignment assignment) {
        return toReach(assignment, null);
    }

    /** Spares planning again for a target that this planner has already found in place. */
    public Plan toReach(Assignment assignment, @Nullable ResolvedTarget inPlace) {
        boolean judged = assignment.restores()
                || (past.isAt(assignment.revision()) && !host.gpus().isEmpty());
        var unmatched = judged ? List.<StatusReason>of() : PreflightChecks.unmatched(where, host, assignment.target());
        if (!unmatched.isEmpty()) {
            return new Plan.Blocked(unmatched);
        }
        var cards = keeping().cards(assignment, DesiredBindings.of(assignment, host, past));
        var effective = keeping().assignment(assignment, cards);
        return inPlace != null
                        && inPlace.assignment().equals(effective)
                        && inPlace.cards().equals(cards)
                ? new Plan.InPlace(inPlace)
                : plan(effective, cards);
    }

    private UnmanagedGpus keeping() {
        return new UnmanagedGpus(host, past, cluster.pods());
    }

    /** Plans for the pinned GPUs that are still there. */
    public Plan toReapply(ResolvedTarget applied) {
        // Cards of one model cannot be told apart. Once addresses have shifted, a pin may name the wrong one.
        boolean shifted = !past.missingFrom(host).isEmpty()
                && host.gpus().stream().anyMatch(gpu -> past.cardOf(gpu).isEmpty());
        if (shifted && applied.cards().stream().map(Card::workload).distinct().count() > 1) {
            return new Plan.Blocked(List.of());
        }
        return plan(
                VariableValues.hashed(applied.assignment()),
                keeping().cards(applied.assignment(), DesiredBindings.pinned(applied, host, past)));
    }

    private Plan plan(Assignment assignment, List<Card> cards) {
        boolean vgpus = cards.stream().anyMatch(card -> card.workload() == Workload.VGPU);
        var sources = new StackResolver(where, host, past, assignment, cluster, vgpus);
        var stack = cards.stream().anyMatch(card -> card.workload().needsNvidia()) ? sources.resolve() : null;
        var blockers = new ArrayList<>(new PreflightChecks(where, host, past, assignment.target(), cards).blockers());
        ConflictingManagerCheck.of(where, cards, cluster.pods()).ifPresent(blockers::add);
        blockers.addAll(stack == null ? List.of() : sources.blockers(stack));
        if (!blockers.isEmpty()) {
            return new Plan.Blocked(blockers);
        }
        var draft = RevisionAliases.inherit(
                TemplateVersions.OF_THIS_RELEASE.assign(
                        past.applied(),
                        new ResolvedTarget(
                                assignment,
                                cards,
                                staysStopped(past.stopped(), cards, assignment),
                                stack,
                                null,
                                Map.of())),
                past.applied());
        var glance = route(draft, List.of(), DeviceUsage.NOTHING);
        boolean pluginsKnow = !past.outdatesPlugins(draft, host);
        if (pluginsKnow
                && glance.steps().stream().allMatch(Step.AwaitReady.class::isInstance)
                && draft.stopped().equals(past.stopped())) {
            return new Plan.InPlace(draft);
        }
        if (usage == null) {
            return new Plan.NeedsInspection();
        }
        var running = knownUsers().stream()
                .filter(user -> usage.isRunning(user, host) && glance.disturbs(user))
                .toList();
        var target =
                draft.withStopped(staysStopped(DesiredHostState.usersOf(past.applied(), running), cards, assignment));
        var route = route(target, running, usage);
        if (pluginsKnow && route.steps().stream().allMatch(Step.AwaitReady.class::isInstance)) {
            return new Plan.InPlace(target);
        }
        return GpuClients.of(route)
                .withoutOperands()
                .withoutWorkloads()
                .finding(where)
                .or(() -> hidden(route))
                .or(() -> cluster.hasGpuPods() ? Optional.empty() : strangeModules(route, where))
                .<Plan>map(obstacle -> new Plan.Blocked(List.of(obstacle)))
                .orElse(new Plan.Change(target, route, running));
    }

    /** Adds the host's services and modules that have come into the way since the journal was opened, as they do at a boot. */
    public Journal withLateUsers(Journal journal, TransitionPlan route) {
        var late = knownUsers().stream()
                .filter(user -> user.kind() != HostGpuClient.Kind.CONSOLE
                        && !route.goal().mayStop().contains(user)
                        && route.usage().isRunning(user, host)
                        && route.disturbs(user))
                .toList();
        var to = journal.to();
        return late.isEmpty()
                ? journal
                : journal.withUsers(
                        Stream.concat(journal.running().stream(), late.stream()).toList(),
                        Stream.concat(to.stopped().stream(), staysStopped(late, to.cards(), to.assignment()).stream())
                                .toList());
    }

    public static Optional<StatusReason> strangeModules(TransitionPlan route, String where) {
        return Optional.of(route.driver().strangeModulesInUse())
                .filter(names -> !names.isEmpty())
                .map(
                        names -> StatusReason.of(
                                Reason.DEVICE_IN_USE,
                                "Kernel module " + Messages.some(names) + " on " + where
                                        + ", which gpunode does not know, depends on the NVIDIA"
                                        + " driver and is in use. Stop what uses it, and the change goes on by itself; nothing is forced."));
    }

    private TransitionPlan route(ResolvedTarget target, List<HostGpuClient> running, DeviceUsage inspection) {
        return new TransitionPlan(
                DesiredHostState.forward(past.applied(), target, running, host), host, inspection, cluster);
    }

    private Optional<StatusReason> hidden(TransitionPlan route) {
        boolean matters = route.driver().isTakenAway()
                || !route.vgpusTaken().isEmpty()
                || !route.repartitioned().isEmpty()
                || route.moving().stream().anyMatch(f -> f.driver() != null);
        return route.usage().hiddenProcesses() == 0 || !matters
                ? Optional.empty()
                : Optional.of(
                        StatusReason.of(
                                Reason.HOST_UNREADABLE,
                                "Some processes on " + where
                                        + " cannot be looked into, so it is unknown whether they hold a GPU. Run the agent as root."));
    }

    private List<HostGpuClient> knownUsers() {
        return Stream.of(
                        Nvidia.SERVICES.stream()
                                .map(unit -> new HostGpuClient(HostGpuClient.Kind.SERVICE, unit))
                                .toList(),
                        host.console().attached().stream()
                                .map(name -> new HostGpuClient(HostGpuClient.Kind.CONSOLE, name))
                                .toList(),
                        List.of(new HostGpuClient(HostGpuClient.Kind.MODULE, Nvidia.DISPLAY_MODULE)))
                .flatMap(Collection::stream)
                .toList();
    }

    /** NVIDIA's services cannot run with no GPU; the console returns once all that we manage is back on the host. */
    private List<HostGpuClient> staysStopped(List<HostGpuClient> users, List<Card> cards, Assignment assignment) {
        if (users.isEmpty()) {
            return users;
        }
        var workloads = cards.stream().map(Card::workload).toList();
        boolean consoleReturns =
                workloads.stream().anyMatch(Workload::needsNvidia) && !workloads.contains(Workload.PASSTHROUGH);
        boolean driverReturns = DesiredHostState.endsOnNvidia(DesiredHostState.present(cards, host), host);
        return users.stream()
                .filter(user -> !assignment.restores()
                        && !(user.kind() == HostGpuClient.Kind.CONSOLE ? consoleReturns : driverReturns))
                .toList();
    }
}
