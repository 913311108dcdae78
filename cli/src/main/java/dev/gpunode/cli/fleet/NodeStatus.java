package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One node, GPU by GPU.
 *
 * @param phase how far its transition has come, while it has one
 * @param since when it got its reason
 */
public record NodeStatus(
        String name,
        @Nullable String policy,
        boolean ready,
        Reason reason,
        @Nullable Phase phase,
        String message,
        @Nullable Instant since,
        @Nullable String driverVersion,
        List<Gpu> gpus) {

    private static final Set<Reason> BEFORE_A_GRANT =
            Set.of(Reason.WAITING_FOR_BUDGET, Reason.AWAITING_APPROVAL, Reason.OUTSIDE_WINDOW);

    public enum Phase {
        DRAINING("draining"),
        PAUSING("pausing operands"),
        ACTING("changing the host"),
        ROLLING_BACK("rolling back"),
        RELEASING("releasing");

        private final String text;

        Phase(String text) {
            this.text = text;
        }

        @JsonValue
        @Override
        public String toString() {
            return text;
        }
    }

    /**
     * A GPU that is there, or that should be.
     *
     * @param use what was last applied to it
     * @param wanted what its policy asks, where that is something else
     */
    public record Gpu(
            PciAddress address,
            DeviceId deviceId,
            @Nullable String driver,
            boolean missing,
            @Nullable String use,
            @Nullable String wanted) {}

    public static NodeStatus of(ManagedNode member) {
        var ready = member.condition(Condition.READY)
                .map(condition ->
                        condition.isTrue() && !isCurrent(member, condition) ? outdated(member, condition) : condition);
        return new NodeStatus(
                member.name(),
                member.spec().policy(),
                ready.filter(Condition::isTrue).isPresent(),
                ready.map(condition -> Reason.of(condition.reason())).orElse(Reason.WAITING_FOR_AGENT),
                phaseOf(member),
                ready.map(Condition::message).orElse("The operator has not taken node " + member.name() + " up yet."),
                member.gpuNode() == null ? null : member.gpuNode().getStatus().since(),
                member.report().map(AgentReport::driverVersion).orElse(null),
                member.report()
                        .map(report -> gpusOf(report, member.spec().assignment()))
                        .orElse(List.of()));
    }

    /** Just after an edit of a policy or a label, the condition still answers the question before it. */
    private static boolean isCurrent(ManagedNode member, Condition ready) {
        var spec = member.spec();
        var policy = member.selection().policy();
        return member.gpuNode() != null
                && member.gpuNode().getMetadata().getGeneration() == ready.observedGeneration()
                && Objects.equals(spec.policy(), policy.map(GpuNodePolicy::name).orElse(null))
                && policy.stream()
                        .allMatch(own -> ClusterSnapshot.isObserved(own)
                                && (spec.revision() == null
                                        || spec.revision()
                                                .equals(own.getStatus().revision())));
    }

    private static Condition outdated(ManagedNode member, Condition ready) {
        return new Condition(
                ready.type(),
                "False",
                Reason.TRANSITIONING.toString(),
                "The operator has not yet acted on the last edit for node " + member.name() + ".",
                ready.observedGeneration(),
                ready.lastTransitionTime());
    }

    /** A grant is written a moment before the condition that it outdates. */
    Reason shownReason() {
        return phase != null && BEFORE_A_GRANT.contains(reason) ? Reason.TRANSITIONING : reason;
    }

    StyledText state() {
        return StyledText.of(shownReason(), shownReason() + (phase == null ? "" : " (" + phase + ")"));
    }

    private static @Nullable Phase phaseOf(ManagedNode member) {
        var journal = member.node().journal().readable().orElse(null);
        if (journal != null) {
            return journal.progress().rollingBack()
                    ? Phase.ROLLING_BACK
                    : journal.acting() ? Phase.ACTING : Phase.PAUSING;
        }
        var grant = member.spec().grant();
        if (grant == null) {
            return null;
        }
        if (member.report().filter(report -> report.hasUsed(grant)).isPresent()) {
            return Phase.RELEASING;
        }
        return grant.cleared() ? Phase.PAUSING : Phase.DRAINING;
    }

    private static List<Gpu> gpusOf(AgentReport report, @Nullable Assignment assignment) {
        var applied = report.applied();
        var cards = new ArrayList<>(applied == null ? List.<ResolvedTarget.Card>of() : applied.cards());
        var gpus = new ArrayList<Gpu>();
        for (var gpu : report.gpus()) {
            var card = cards.stream()
                    .filter(pinned -> pinned.address().equals(gpu.address())
                            && pinned.deviceId().equals(gpu.deviceId()))
                    .findFirst();
            card.ifPresent(cards::remove);
            var use = card.map(WorkloadText::of).orElse(null);
            boolean reached =
                    assignment == null || (applied != null && applied.revision().equals(assignment.revision()));
            var wanted = Optional.ofNullable(assignment)
                    .filter(next -> !reached)
                    .map(next -> WorkloadText.of(next.target().useOf(gpu.address(), gpus.size(), gpu.deviceId())))
                    .filter(next -> !next.equals(use));
            gpus.add(new Gpu(gpu.address(), gpu.deviceId(), gpu.driver(), false, use, wanted.orElse(null)));
        }
        cards.forEach(card -> gpus.add(new Gpu(card.address(), card.deviceId(), null, true, WorkloadText.of(card), null)));
        gpus.sort(Comparator.comparing(Gpu::address));
        return gpus;
    }
}
