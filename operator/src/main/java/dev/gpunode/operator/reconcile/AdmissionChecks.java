package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.prepare.SchedulingCheck;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.operands.PullPods;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Checks that the cluster accepts an operand's DaemonSet and pod. All nodes share an answer for a short time, so a
 * fleet sends no more requests than one node.
 */
public final class AdmissionChecks {
    /** No event tells that a quota or an admission policy has changed. */
    public static final Duration RECHECK_INTERVAL = Duration.ofSeconds(20);

    /** An unreachable webhook gives 500. Any other failure says nothing about the object. */
    private static final Set<Integer> REFUSALS = Set.of(400, 403, 413, 422, 500);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final OperandDaemonSets daemonSets;
    private final PullPods pods;
    private final ExpiringMap<Operand, String> daemonSetRefusals = new ExpiringMap<>(RECHECK_INTERVAL);
    private final ExpiringMap<Operand, Optional<String>> podRefusals = new ExpiringMap<>(RECHECK_INTERVAL);
    private final ExpiringMap<String, Map<String, Quantity>> allocatable = new ExpiringMap<>(Duration.ofMinutes(5));

    private final ExpiringMap<OperandKind, Optional<String>> draRefusals = new ExpiringMap<>(RECHECK_INTERVAL);
    private final Map<String, StatusReason> lastRefusals = new ConcurrentHashMap<>();

    /** Whether this leader has seen the objects that DRA needs. It checks them again only for a node that is changing, or asks to. */
    private volatile boolean hasDraObjects;

    AdmissionChecks(ClusterCache cache, ClusterClient cluster, OperandDaemonSets daemonSets, PullPods pods) {
        this.cache = cache;
        this.cluster = cluster;
        this.daemonSets = daemonSets;
        this.pods = pods;
    }

    /** Creates or repairs the DaemonSets of the operands that the node runs. Returns when to do so again if no event comes first. */
    public Optional<Instant> ensurePresentOperands(ManagedNode node, Instant now) {
        var refusals = new ArrayList<StatusReason>();
        node.presentOperands()
                .forEach(operand -> ensureDaemonSet(node, operand, now).ifPresent(refusals::add));
        var first = refusals.isEmpty() ? null : refusals.get(0);
        var earlier = first == null ? lastRefusals.remove(node.name()) : lastRefusals.put(node.name(), first);
        // The node's status shows the refusal, so a change needs another reconcile at once.
        return Objects.equals(first, earlier)
                ? Optional.ofNullable(first).map(same -> now.plus(RECHECK_INTERVAL))
                : Optional.of(now);
    }

    /** Returns why an operand that the agent waits for does not start, or why its DaemonSet cannot be updated, if the kubelet or the API server gave a cause. */
    public Optional<StatusReason> whyNotStarting(ManagedNode node, Instant now) {
        if (!node.reports(report -> report.hasBlocker(Reason.OPERAND_NOT_READY))) {
            return Optional.ofNullable(lastRefusals.get(node.name()));
        }
        var starting = cache.startingPods().operandPodsOn(node.name());
        var problem = starting.stream().flatMap(pod -> pod.finding().stream()).findFirst();
        if (problem.isPresent()) {
            return problem;
        }
        var journal = node.node().journal().readable().orElse(null);
        var target = journal == null
                ? node.report().orElseThrow().applied()
                : journal.progress().rollingBack() ? journal.from() : journal.to();
        var withoutPod = Operand.allOf(target).stream()
                .filter(operand ->
                        starting.stream().noneMatch(pod -> pod.name().startsWith(OperandPods.nameOf(operand))))
                .toList();
        if (starting.isEmpty()) {
            return obstacle(node, withoutPod, now);
        }
        var problems = withoutPod.stream()
                .flatMap(operand -> daemonSetProblem(node, operand, now).stream())
                .toList();
        return problems.stream().findFirst();
    }

    /**
     * Creates the operands' DaemonSets, makes a dry run of their pods, and checks that the pods fit on the node. The
     * DaemonSets select no node until the agent sets their labels.
     */
    Optional<StatusReason> obstacle(ManagedNode node, List<Operand> operands, Instant now) {
        var specs = new TreeMap<OperandKind, PodSpec>();
        for (var operand : enabledOn(node, operands)) {
            var refusal = daemonSetProblem(node, operand, now).or(() -> podProblem(node, operand, now));
            if (refusal.isPresent()) {
                return refusal;
            }
            specs.put(operand.kind(), pods.specOf(operand));
        }
        var view = node.node();
        var boot = view.uid() + view.bootId();
        var check = new SchedulingCheck(view, specs);
        return check.obstacle(() -> allocatable.get(boot, now, () -> cluster.allocatable(view.name())));
    }

    private Optional<StatusReason> daemonSetProblem(ManagedNode node, Operand operand, Instant now) {
        return ensureDaemonSet(node, operand, now).or(() -> daemonSets.whyNotCreated(node, operand));
    }

    private Optional<StatusReason> podProblem(ManagedNode node, Operand operand, Instant now) {
        return daemonSets
                .withValues(node, operand)
                .filter(complete -> daemonSets.isTrusted(node, operand))
                .flatMap(complete -> podRefusals.get(complete, now, () -> refusalOf(() -> cluster.dryRunPod(complete))))
                .map(message -> rejected(node, "pod of the " + operand.kind(), message));
    }

    private Optional<StatusReason> ensureDaemonSet(ManagedNode node, Operand operand, Instant now) {
        var known = daemonSetRefusals.get(operand, now);
        return known.or(() -> refusalOf(() -> daemonSets.ensure(node, operand))
                        .map(message -> daemonSetRefusals.put(operand, message, now)))
                .map(message -> rejected(node, "DaemonSet of the " + operand.kind(), message))
                .or(() -> operand.kind() == OperandKind.DRA_DRIVER ? ensureDraObjects(node, now) : Optional.empty());
    }

    private Optional<StatusReason> ensureDraObjects(ManagedNode node, Instant now) {
        if (hasDraObjects && !node.isInTransition() && node.request().isEmpty()) {
            return Optional.empty();
        }
        var refusal = draRefusals.get(OperandKind.DRA_DRIVER, now, () -> refusalOf(cluster::ensureDraObjects));
        hasDraObjects = refusal.isEmpty();
        return refusal.map(
                message -> rejected(node, "DeviceClasses or the ResourceClaimTemplate of the DRA driver", message));
    }

    /** Sends the request, and returns the API server's message if it refuses it. */
    static Optional<String> refusalOf(Runnable request) {
        try {
            request.run();
            return Optional.empty();
        } catch (KubernetesClientException e) {
            if (!REFUSALS.contains(e.getCode())) {
                throw e;
            }
            return Optional.of(Messages.clip(ApiClients.describe(e).replaceFirst("\\.$", ""), 1500));
        }
    }

    static StatusReason rejected(ManagedNode node, String what, String message) {
        return StatusReason.of(Reason.OPERAND_REJECTED, """
                The API server refuses the %s for node %s: %s. Correct the policy, or the rule that refuses it. \
                gpunode keeps trying.""".formatted(what, node.name(), message));
    }

    /** Leaves out the operands that an admin has disabled on the node with a label. */
    static List<Operand> enabledOn(ManagedNode node, List<Operand> operands) {
        return operands.stream()
                .filter(operand -> {
                    var value = node.node().labels().getOrDefault(operand.kind().deployLabel(), "true");
                    return value.equals("true") || value.contains("paused-for-");
                })
                .toList();
    }
}
