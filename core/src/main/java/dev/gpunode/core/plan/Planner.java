package dev.gpunode.core.plan;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.operand.RevisionAliases;
import java.util.Collection;

import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Inspection;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.AppliedTarget.Card;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.HostUser;
import dev.gpunode.core.operand.TemplateVersions;
import dev.gpunode.api.policy.Workload;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Compares a host with a target.
 *
 * @param where how messages name the host, such as "node gpu-1"
 * @param seen null until a plan asks for it
 */
public record Planner(String where, Host host, @Nullable Inspection seen, Past past, Surroundings cluster) {

    /** Plans for all of the host's GPUs. */
    public Plan toReach(Assignment assignment) {
        return toReach(assignment, null);
    }

    /** Spares planning again for a target that this planner has already found in place. */
    public Plan toReach(Assignment assignment, @Nullable AppliedTarget inPlace) {
        boolean judged = assignment.restores()
                || (past.isAt(assignment.revision()) && !host.gpus().isEmpty());
        var unmatched = judged ? List.<Finding>of() : Fitness.unmatched(where, host, assignment.target());
        if (!unmatched.isEmpty()) {
            return new Plan.Blocked(unmatched);
        }
        var cards = keeping().cards(assignment, Layout.of(assignment, host, past));
        var effective = keeping().assignment(assignment, cards);
        return inPlace != null
                        && inPlace.assignment().equals(effective)
                        && inPlace.cards().equals(cards)
                ? new Plan.InPlace(inPlace)
                : plan(effective, cards);
    }

    private Keeping keeping() {
        return new Keeping(host, past, cluster.pods());
    }

    /** Plans for the pinned GPUs that are still there. */
    public Plan toPutBack(AppliedTarget applied) {
        // Cards of one model cannot be told apart. Once addresses have shifted, a pin may name the wrong one.
        boolean shifted = !past.missingFrom(host).isEmpty()
                && host.gpus().stream().anyMatch(gpu -> past.cardOf(gpu).isEmpty());
        if (shifted && applied.cards().stream().map(Card::workload).distinct().count() > 1) {
            return new Plan.Blocked(List.of());
        }
        return plan(
                VariableValues.hashed(applied.assignment()),
                keeping().cards(applied.assignment(), Layout.pinned(applied, host, past)));
    }

    private Plan plan(Assignment assignment, List<Card> cards) {
        boolean vgpus = cards.stream().anyMatch(card -> card.workload() == Workload.VGPU);
        var sources = new Sources(where, host, past, assignment, cluster, vgpus);
        var stack = cards.stream().anyMatch(card -> card.workload().needsNvidia()) ? sources.resolve() : null;
        var blockers = new ArrayList<>(new Fitness(where, host, past, assignment.target(), cards).blockers());
        Rivals.of(where, cards, cluster.pods()).ifPresent(blockers::add);
        blockers.addAll(stack == null ? List.of() : sources.blockers(stack));
        if (!blockers.isEmpty()) {
            return new Plan.Blocked(blockers);
        }
        var draft = RevisionAliases.inherit(TemplateVersions.OF_THIS_RELEASE
                .assign(
                        past.applied(),
                        new AppliedTarget(
                                assignment,
                                cards,
                                staysStopped(past.stopped(), cards, assignment),
                                stack,
                                null,
                                Map.of())), past.applied());
        var glance = route(draft, List.of(), Inspection.NOTHING);
        boolean pluginsKnow = !past.outdatesPlugins(draft, host);
        if (pluginsKnow
                && glance.steps().stream().allMatch(Step.AwaitReady.class::isInstance)
                && draft.stopped().equals(past.stopped())) {
            return new Plan.InPlace(draft);
        }
        if (seen == null) {
            return new Plan.NeedsInspection();
        }
        var running = knownUsers().stream().filter(user -> seen.isRunning(user, host) && glance.disturbs(user)).toList();
        var target = draft.withStopped(staysStopped(Goal.usersOf(past.applied(), running), cards, assignment));
        var route = route(target, running, seen);
        if (pluginsKnow && route.steps().stream().allMatch(Step.AwaitReady.class::isInstance)) {
            return new Plan.InPlace(target);
        }
        return Holders.of(route)
                .withoutOperands()
                .withoutWorkloads()
                .finding(where)
                .or(() -> hidden(route))
                .or(() -> cluster.hasGpuPods() ? Optional.empty() : strangeModules(route, where))
                .<Plan>map(obstacle -> new Plan.Blocked(List.of(obstacle)))
                .orElse(new Plan.Change(target, route, running));
    }

    /** Adds the host's services and modules that have come into the way since the journal was opened, as they do at a boot. */
    public Journal withLateUsers(Journal journal, Route route) {
        var late = knownUsers().stream().filter(user -> user.kind() != HostUser.Kind.CONSOLE
                        && !route.goal().mayStop().contains(user)
                        && route.seen().isRunning(user, host)
                        && route.disturbs(user)).toList();
        var to = journal.to();
        return late.isEmpty()
                ? journal
                : journal.withUsers(
                        Stream.concat(journal.running().stream(), late.stream()).toList(),
                        Stream.concat(to.stopped().stream(), staysStopped(late, to.cards(), to.assignment()).stream())
                                .toList());
    }

    public static Optional<Finding> strangeModules(Route route, String where) {
        return Optional.of(route.driver().strangeModulesInUse())
                .filter(names -> !names.isEmpty())
                .map(
                        names -> new Finding(
                                Reason.DEVICE_IN_USE,
                                "Kernel module " + Phrases.some(names) + " on " + where
                                        + ", which gpunode does not know, depends on the NVIDIA"
                                        + " driver and is in use. Stop what uses it, and the change goes on by itself; nothing is forced."));
    }

    private Route route(AppliedTarget target, List<HostUser> running, Inspection inspection) {
        return new Route(Goal.forward(past.applied(), target, running, host), host, inspection, cluster);
    }

    private Optional<Finding> hidden(Route route) {
        boolean matters = route.driver().isTakenAway()
                || !route.vgpusTaken().isEmpty()
                || !route.redivided().isEmpty()
                || route.moving().stream().anyMatch(f -> f.driver() != null);
        return route.seen().hiddenProcesses() == 0 || !matters
                ? Optional.empty()
                : Optional.of(
                        new Finding(
                                Reason.HOST_UNREADABLE,
                                "Some processes on " + where
                                        + " cannot be looked into, so it is unknown whether they hold a GPU. Run the agent as root."));
    }

    private List<HostUser> knownUsers() {
        return Stream.of(Nvidia.SERVICES.stream().map(unit -> new HostUser(HostUser.Kind.SERVICE, unit)).toList(), host.console().attached().stream().map(name -> new HostUser(HostUser.Kind.CONSOLE, name)).toList(), List.of(new HostUser(HostUser.Kind.MODULE, Nvidia.DISPLAY_MODULE))).flatMap(Collection::stream).toList();
    }

    /** NVIDIA's services cannot run with no GPU; the console returns once all that we manage is back on the host. */
    private List<HostUser> staysStopped(List<HostUser> users, List<Card> cards, Assignment assignment) {
        if (users.isEmpty()) {
            return users;
        }
        var workloads = cards.stream().map(Card::workload).toList();
        boolean consoleReturns =
                workloads.stream().anyMatch(Workload::needsNvidia) && !workloads.contains(Workload.PASSTHROUGH);
        boolean driverReturns = Goal.endsOnNvidia(Goal.present(cards, host), host);
        return users.stream().filter(user -> !assignment.restores()
                        && !(user.kind() == HostUser.Kind.CONSOLE ? consoleReturns : driverReturns)).toList();
    }
}
