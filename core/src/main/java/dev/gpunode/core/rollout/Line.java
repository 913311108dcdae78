package dev.gpunode.core.rollout;

import dev.gpunode.api.Finding;
import dev.gpunode.api.Reason;
import dev.gpunode.core.fleet.Member;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The order in which a policy's nodes go, as their workloads decide it.
 *
 * @param outlooks by node. One that is missing is idle
 * @param idleExpected an idle node is about to ask for a grant, and must not be overtaken
 * @param yielding the nodes whose grants are to be counted as given up
 */
public record Line(Map<String, Outlook> outlooks, boolean idleExpected, Set<String> yielding) {
    public static final Line ALL_IDLE = new Line(Map.of(), false, Set.of());

    public Outlook of(Member member) {
        return outlooks.getOrDefault(member.name(), Outlook.IDLE);
    }

    public Line without(Set<String> holders) {
        return new Line(outlooks, idleExpected, holders);
    }

    public Comparator<Member> order() {
        return Comparator.<Member, Outlook.Kind>comparing(member -> of(member).kind())
                .thenComparing(Member::name);
    }

    /** Why the node gets no slot, even if one is free. */
    Optional<Finding> obstacle(Member member) {
        var outlook = of(member);
        if (outlook.kind() == Outlook.Kind.BLOCKED) {
            return Optional.ofNullable(outlook.why());
        }
        return idleExpected && outlook.kind() != Outlook.Kind.IDLE
                ? Optional.of(afterOthers(member, "nodes that run no GPU work go first, and one is about to."))
                : Optional.empty();
    }

    /** Adds what the node would wait for if it had a slot. */
    Finding explain(Member member, Finding noSlot) {
        var why = of(member).why();
        return why == null ? noSlot : new Finding(noSlot.reason(), noSlot.message() + " " + why.message());
    }

    public static Finding gaveWay(Member member) {
        return afterOthers(member, "it cannot be drained now, so its slot goes to a node that can.");
    }

    private static Finding afterOthers(Member member, String cause) {
        return new Finding(Reason.WAITING_FOR_BUDGET, "Node " + member.name() + " waits its turn: " + cause);
    }
}
