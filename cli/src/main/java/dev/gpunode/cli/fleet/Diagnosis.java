package dev.gpunode.cli.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.Steps;
import dev.gpunode.core.cluster.ForeignPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.rollout.RolloutGate;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What {@code why} prints. A node's conditions name the first obstacle; this also names those that it would meet next.
 *
 * @param steps what the agent has asked to do, or is doing
 * @param paused the earlier value of each label that the open transition has paused
 * @param pods those that have to leave for the change that the agent has asked for
 */
public record Diagnosis(
        String node,
        @Nullable String policy,
        boolean ready,
        Reason reason,
        String message,
        @Nullable Instant since,
        NodeStatus.@Nullable Phase phase,
        List<Blocker> blockers,
        List<StatusReason> warnings,
        List<String> steps,
        Map<String, String> paused,
        List<AffectedPod> pods)
        implements CommandResult {

    public static Diagnosis of(ClusterSnapshot fleet, ManagedNode member, Instant now) {
        return of(fleet, member, List.of(), now);
    }

    public static Diagnosis of(ClusterSnapshot fleet, ManagedNode member, List<PodView> pods, Instant now) {
        var status = NodeStatus.of(member);
        var remedies = new RemedyCommands(fleet, member);
        var blockers = new ArrayList<Blocker>();
        for (var finding : findings(member, status, now)) {
            boolean first = blockers.stream().noneMatch(known -> known.reason() == finding.reason());
            var since = first && finding.reason() == status.reason() ? status.since() : conditionSince(member, finding);
            blockers.add(remedies.add(finding, since));
        }
        boolean known = ClusterSnapshot.concernsUs(member);
        return new Diagnosis(
                member.name(),
                status.policy(),
                status.ready(),
                known ? status.reason() : Reason.NO_POLICY,
                status.message(),
                status.since(),
                status.phase(),
                blockers,
                member.report().map(AgentReport::warnings).orElse(List.of()),
                member.report().map(AgentReport::plan).orElse(List.of()),
                member.node().journal().readable().map(Journal::labels).orElse(Map.of()),
                member.request()
                        .map(request -> AffectedPods.of(member, request, pods, pod -> true, now))
                        .orElse(List.of()));
    }

    public boolean allClear() {
        return ready && blockers.isEmpty();
    }

    private static List<StatusReason> findings(ManagedNode member, NodeStatus status, Instant now) {
        if (!ClusterSnapshot.concernsUs(member)) {
            return List.of(StatusReason.of(
                    Reason.NO_POLICY,
                    "No policy selects node " + member.name()
                            + ", and no label says that it has a GPU, so no agent runs there."
                            + " Label it as a GPU node to see its inventory."));
        }
        var reported = member.report()
                .filter(report -> report.bootId().equals(member.node().bootId()))
                .filter(report -> member.node().hasJournal()
                        || Objects.equals(report.revision(), member.spec().revision()))
                .map(AgentReport::blockers)
                .orElse(List.of());
        var found = new LinkedHashSet<StatusReason>();
        // The Ready condition strings the agent's blockers together. They are listed singly instead.
        boolean repeated = !reported.isEmpty() && reported.get(0).reason() == status.reason();
        if (!status.ready() && status.reason() != Reason.TRANSITIONING && !repeated) {
            found.add(StatusReason.of(status.reason(), status.message()));
        }
        found.addAll(reported);
        Stream.of(
                        member.condition(Condition.AGENT_READY)
                                .filter(agent -> !agent.isTrue())
                                .map(agent -> StatusReason.of(Reason.of(agent.reason()), agent.message())),
                        member.selection().conflict(member.name()),
                        foreignPause(member),
                        KubeVirtConditions.failing(member, KubeVirtConditions.PERMITTED),
                        KubeVirtConditions.failing(member, KubeVirtConditions.KEEPS_VGPUS),
                        unobserved(member))
                .flatMap(Optional::stream)
                .filter(more -> found.stream().noneMatch(known -> known.reason() == more.reason()))
                .forEach(found::add);
        member.selection()
                .policy()
                .filter(policy -> !status.ready() && !member.isInTransition() && hasRevisionAhead(member, policy))
                .ifPresent(
                        policy -> found.addAll(RolloutGate.asPublished(policy).obstacles(member.node(), now)));
        return List.copyOf(found);
    }

    private static boolean hasRevisionAhead(ManagedNode member, GpuNodePolicy policy) {
        var revision = policy.revision();
        return member.request().isPresent() || !(member.hasApplied(revision) || member.hasFailed(revision));
    }

    private static Optional<StatusReason> foreignPause(ManagedNode member) {
        return Optional.of(ForeignPause.in(member.node().labels()))
                .filter(pauses -> !pauses.isEmpty())
                .map(pauses -> StatusReason.of(
                        Reason.FOREIGN_PAUSE,
                        "Another tool has paused " + Messages.some(pauses) + " on node " + member.name() + "."));
    }

    private static Optional<StatusReason> unobserved(ManagedNode member) {
        return member.selection()
                .policy()
                .filter(policy -> !ClusterSnapshot.isObserved(policy))
                .map(policy -> StatusReason.of(
                        Reason.UNKNOWN,
                        "The operator has not seen the last edit of policy " + policy.name()
                                + ", so the rest may be out of date." + " If that lasts, it is not running."));
    }

    private static @Nullable Instant conditionSince(ManagedNode member, StatusReason finding) {
        return Stream.of(Condition.AGENT_READY, KubeVirtConditions.PERMITTED, KubeVirtConditions.KEEPS_VGPUS)
                .flatMap(type -> member.condition(type).stream())
                .filter(condition -> Reason.of(condition.reason()) == finding.reason())
                .map(Condition::lastTransitionTime)
                .findFirst()
                .orElse(null);
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder()
                .line(
                        StyledText.strong("Node " + node),
                        StyledText.plain((policy == null ? "" : ", policy " + policy) + ": "),
                        StyledText.of(reason, ready ? "Ready" : phase == null ? "not Ready" : "in transition, " + phase));
        if (blockers.isEmpty()) {
            page.prose("  ", message);
        }
        for (var blocker : blockers) {
            page.gap()
                    .line(
                            StyledText.of(blocker.reason()),
                            StyledText.plain(blocker.since() == null ? "" : ", since " + Ages.dated(blocker.since(), now)));
            page.prose("  ", blocker.message());
            blocker.commands().forEach(command -> page.line(StyledText.plain("  $ "), StyledText.strong(command)));
        }
        for (var warning : warnings) {
            page.gap().line(StyledText.plain("Warning "), StyledText.of(warning.reason())).prose("  ", warning.message());
        }
        if (!pods.isEmpty()) {
            page.gap().line("What has to leave:");
            pods.forEach(pod -> page.line(
                    (pod.evicted() ? "  Evicts  " : "  Awaits  ") + pod.describe() + AffectedPods.proviso(pod, pods)));
        }
        if (!paused.isEmpty()) {
            page.gap().line("Paused labels, and the values that they get back:");
            new TreeMap<>(paused).forEach((key, value) -> page.line("  " + key + "=" + value));
        }
        if (!steps.isEmpty()) {
            page.gap().line("Its steps:");
            Steps.condensed(steps).forEach(step -> page.line("  " + step));
        }
        return page;
    }
}
