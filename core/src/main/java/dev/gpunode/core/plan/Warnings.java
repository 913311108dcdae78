package dev.gpunode.core.plan;
import java.util.stream.Stream;

import dev.gpunode.core.host.Host;
import dev.gpunode.api.Finding;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Optional;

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
        Optional<Finding> check(String where, Host host, AppliedTarget target);
    }

    private static final List<Rule> RULES = List.of(
            DriverWarnings::noImage,
            DriverWarnings::unsignedModules,
            DriverWarnings::unsupportedGpu,
            Board::noManager,
            Board::guestNeeds);

    private Warnings() {}

    public static List<Finding> of(String where, Host host, Past past, Surroundings cluster, Assignment assigned) {
        var keeping = new Keeping(host, past, cluster.pods());
        var cards = keeping.cards(assigned, Layout.of(assigned, host, past));
        var assignment = keeping.assignment(assigned, cards);
        boolean vgpus = cards.stream().anyMatch(card -> card.workload() == Workload.VGPU);
        var sources = new Sources(where, host, past, assignment, cluster, vgpus);
        var stack = cards.stream().anyMatch(card -> card.workload().needsNvidia()) ? sources.resolve() : null;
        var target = new AppliedTarget(assignment, cards, List.of(), stack, null);
        return Stream.concat(RULES.stream().map(rule -> rule.check(where, host, target)).flatMap(Optional::stream), Optional.ofNullable(stack).flatMap(sources::warning).stream()).toList();
    }
}
