package dev.gpunode.core.plan;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * What will probably go wrong with a policy on one host, although it blocks nothing. A blocker is certain from the host alone,
 * and a warning rests on knowledge that can go out of date. Warnings are part of the node's status, so a message must hold no
 * time, process id or other value that changes by itself.
 */
public final class Warnings {
    /** One kind of warning. */
    interface Rule {
        /**
         * Finds this warning on one host.
         *
         * @param where how messages name the host, such as "node gpu-1"
         * @param target what the policy means on this host, whether or not it is blocked or has been reached
         */
        Optional<StatusReason> check(String where, Host host, ResolvedTarget target);
    }

    private static final List<Rule> RULES = List.of(
            DriverWarnings::noImage,
            DriverWarnings::unsignedModules,
            DriverWarnings::unsupportedGpu,
            NvSwitchBoard::noManager,
            NvSwitchBoard::guestNeeds);

    private Warnings() {}

    public static List<StatusReason> of(
            String where, Host host, LastAppliedState past, NodeClusterState cluster, Assignment assigned) {
        var keeping = new UnmanagedGpus(host, past, cluster.pods());
        var cards = keeping.cards(assigned, DesiredBindings.of(assigned, host, past));
        var assignment = keeping.assignment(assigned, cards);
        boolean vgpus = cards.stream().anyMatch(card -> card.workload() == Workload.VGPU);
        var sources = new StackResolver(where, host, past, assignment, cluster, vgpus);
        var stack = cards.stream().anyMatch(card -> card.workload().needsNvidia()) ? sources.resolve() : null;
        var target = new ResolvedTarget(assignment, cards, List.of(), stack, null);
        return Stream.concat(
                        RULES.stream()
                                .map(rule -> rule.check(where, host, target))
                                .flatMap(Optional::stream),
                        Optional.ofNullable(stack).flatMap(sources::warning).stream())
                .toList();
    }
}
