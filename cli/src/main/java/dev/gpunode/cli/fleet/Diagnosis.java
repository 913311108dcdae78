package dev.gpunode.cli.fleet;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.text.Ages;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.cluster.ForeignPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.node.NodeReasons;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.status.ReadyConditions;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The result of {@code why}. A node's conditions name only the first obstacle. This also names those that would come next.
 *
 * @param steps the steps that the agent has requested or is running
 * @param paused the earlier value of each label that the open transition has paused
 * @param pods the pods that must leave for the change that the agent has requested
 * @param purpose see {@link NodeStatus#purpose}
 */
public record Diagnosis(
        String node,
        @Nullable String policy,
        boolean ready,
        Reason reason,
        String message,
        @Nullable Instant since,
        @Nullable String phase,
        List<Blocker> blockers,
        List<StatusReason> warnings,
        List<String> steps,
        Map<String, String> paused,
        List<AffectedPod> pods,
        @Nullable Purpose purpose)
        implements CommandResult {

    /**
     * An obstacle.
     *
     * @param since known only for an obstacle that one of the node's conditions reports
     * @param commands each one removes the obstacle, or shows more about it
     */
    public record Blocker(
            Reason reason, String message, @Nullable Instant since, List<String> commands) {}

    public static Diagnosis of(ClusterSnapshot cluster, ManagedNode managed, List<PodView> pods, Instant now) {
        var status = NodeStatus.of(managed, now);
        var remedies = new RemedyCommands(cluster, managed, pods, now);
        var blockers = new ArrayList<Blocker>();
        for (var obstacle : obstacles(managed, pods, now)) {
            var reason = obstacle.reason();
            boolean first = blockers.stream().noneMatch(known -> known.reason == reason);
            var since = first && reason == status.reason() ? status.since() : conditionTime(managed, reason);
            var message = obstacle.message() + remedies.otherNodes(reason);
            blockers.add(new Blocker(reason, message, since, remedies.commands(obstacle)));
        }
        return new Diagnosis(
                managed.name(),
                status.policy(),
                status.ready(),
                managed.isManaged() ? status.reason() : Reason.NO_POLICY,
                status.message(),
                status.since(),
                status.phase(),
                blockers,
                Stream.concat(
                                managed.report().map(AgentReport::warnings).orElse(List.of()).stream(),
                                HealthStatus.unreadableLog(managed).stream())
                        .toList(),
                managed.report().map(AgentReport::plan).orElse(List.of()),
                managed.node().journal().readable().map(Journal::labels).orElse(Map.of()),
                managed.request()
                        .map(request -> AffectedPod.allOn(managed, request, pods, pod -> true, now))
                        .orElse(List.of()),
                status.purpose());
    }

    public boolean allClear() {
        return ready && blockers.isEmpty();
    }

    private static Set<StatusReason> obstacles(ManagedNode managed, List<PodView> pods, Instant now) {
        if (!managed.isManaged()) {
            var message = "No agent runs on node " + managed.name() + ", because no policy selects it and it has no"
                    + " GPU label. Label it as a GPU node to see its GPUs.";
            return Set.of(StatusReason.of(Reason.NO_POLICY, message));
        }
        var node = managed.node();
        var ofThisBoot = managed.report().filter(report -> report.bootId().equals(node.bootId()));
        var revision = managed.spec().revision();
        var upToDate = ofThisBoot.filter(report -> node.hasJournal() || Objects.equals(report.revision(), revision));
        var reported = upToDate.map(AgentReport::blockers).orElse(List.of());
        var found = new LinkedHashSet<StatusReason>();
        boolean ready = NodeReasons.isReady(managed);
        var current = NodeReasons.current(managed, pods, now);
        // The Ready condition joins the agent's blockers into one message. They are listed one by one instead.
        boolean joined = !reported.isEmpty() && reported.get(0).reason() == current.reason();
        if (!ready && current.reason() != Reason.TRANSITIONING && !joined) {
            found.add(current);
        }
        found.addAll(reported);
        Stream.of(
                        managed.failing(Condition.AGENT_READY),
                        HealthStatus.fault(managed),
                        managed.selection().conflict(node.name()),
                        foreignPause(node),
                        KubeVirtConditions.failing(managed, KubeVirtConditions.PERMITTED),
                        KubeVirtConditions.failing(managed, KubeVirtConditions.KEEPS_VGPUS),
                        managed.policy().flatMap(Diagnosis::unobservedEdit))
                .flatMap(Optional::stream)
                .filter(other -> found.stream().noneMatch(known -> known.reason() == other.reason()))
                .forEach(found::add);
        var policy = managed.policy().orElse(null);
        if (policy != null && !ready && !managed.isInTransition() && hasPendingChange(managed, policy.revision())) {
            var gate = RolloutGate.asPublished(policy);
            found.addAll(managed.requestsMaintenance() ? gate.obstacles(managed, now) : gate.obstacles(node, now));
        }
        return found;
    }

    private static boolean hasPendingChange(ManagedNode managed, String revision) {
        return managed.request().isPresent() || !(managed.hasApplied(revision) || managed.hasFailed(revision));
    }

    static Optional<StatusReason> foreignPause(NodeView node) {
        var pauses = ForeignPause.in(node.labels());
        var message = "Another tool has paused " + Messages.some(pauses) + " on node " + node.name() + ".";
        return pauses.isEmpty() ? Optional.empty() : Optional.of(StatusReason.of(Reason.FOREIGN_PAUSE, message));
    }

    private static Optional<StatusReason> unobservedEdit(GpuNodePolicy policy) {
        var message = "The operator has not seen the last edit of policy " + policy.name()
                + ", so this answer may be out of date. If this continues, check that the operator is running.";
        return ReadyConditions.isObserved(policy)
                ? Optional.empty()
                : Optional.of(StatusReason.of(Reason.UNKNOWN, message));
    }

    private static @Nullable Instant conditionTime(ManagedNode managed, Reason reason) {
        var types = Stream.of(
                Condition.AGENT_READY,
                Condition.GPU_HEALTHY,
                KubeVirtConditions.PERMITTED,
                KubeVirtConditions.KEEPS_VGPUS);
        var found = types.filter(type -> managed.hasReason(type, reason)).findFirst();
        return found.flatMap(managed::condition)
                .map(Condition::lastTransitionTime)
                .orElse(null);
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        var state = StyledText.of(reason, ready ? "Ready" : phase == null ? "not Ready" : "in transition, " + phase);
        text.line(StyledText.bold("Node " + node), policy == null ? "" : ", policy " + policy, ": ", state);
        if (purpose != null) {
            text.line("  It " + (phase == null ? "waits for " : "has its turn for ") + NodeStatus.describe(purpose)
                    + ".");
        }
        if (blockers.isEmpty()) {
            text.sentences("  ", message);
        }
        for (var blocker : blockers) {
            text.gap().line(blocker.reason, blocker.since == null ? "" : ", since " + Ages.dated(blocker.since, now));
            text.sentences("  ", blocker.message);
            blocker.commands.forEach(command -> text.line("  $ ", StyledText.bold(command)));
        }
        warnings.forEach(each -> text.gap().line("Warning ", each.reason()).sentences("  ", each.message()));
        var podLines = pods.stream().map(pod -> pod.line(pods));
        var labels = new TreeMap<>(paused).entrySet().stream().map(Object::toString);
        text.list("Pods that must leave the node:", podLines.toList())
                .list("Paused labels, with the values that will be restored:", labels.toList())
                .list("Steps:", TextBuilder.condenseSteps(steps));
    }
}
