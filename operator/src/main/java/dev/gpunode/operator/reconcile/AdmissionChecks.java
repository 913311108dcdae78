package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.prepare.SchedulingCheck;
import dev.gpunode.operator.operands.PullPods;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Whether the cluster takes an operand's DaemonSet and pod. An answer serves every node for a short while, so a fleet asks as seldom as one node. */
final class AdmissionChecks {
    /** No event says that a quota or an admission policy has changed. */
    static final Duration ASK_AGAIN = Duration.ofSeconds(20);

    private static final Duration ALLOCATABLE_HOLDS = Duration.ofMinutes(5);

    /** A webhook that cannot be reached gives 500. Any other failure says nothing about the object. */
    private static final Set<Integer> REFUSALS = Set.of(400, 403, 413, 422, 500);

    private final ClusterClient cluster;
    private final OperandDaemonSets sets;
    private final PullPods pods;
    private final Map<Operand, Map.Entry<Instant, String>> refusedSets = new ConcurrentHashMap<>();
    private final Recent<Operand, Optional<String>> answers = new Recent<>(ASK_AGAIN);
    private final Recent<String, Map<String, Quantity>> allocatables = new Recent<>(ALLOCATABLE_HOLDS);

    private record Recent<K, V>(Duration life, Map<K, Map.Entry<Instant, V>> entries) {
        Recent(Duration life) {
            this(life, new ConcurrentHashMap<>());
        }

        V of(K key, Instant now, Supplier<V> ask) {
            var known = entries.get(key);
            if (known == null || !now.isBefore(known.getKey())) {
                entries.values().removeIf(old -> !now.isBefore(old.getKey()));
                known = Map.entry(now.plus(life), ask.get());
                entries.put(key, known);
            }
            return known.getValue();
        }
    }

    AdmissionChecks(ClusterClient cluster, OperandDaemonSets sets, PullPods pods) {
        this.cluster = cluster;
        this.sets = sets;
        this.pods = pods;
    }

    /** Creates the operands' DaemonSets, which select no node until its agent says so, and tries their pods. */
    Optional<StatusReason> obstacle(ManagedNode member, List<Operand> operands, Instant now) {
        var specs = new TreeMap<OperandKind, PodSpec>();
        for (var operand :
                operands.stream().filter(each -> isAllowed(member, each)).toList()) {
            var refusal = ensure(member, operand, now)
                    .or(() -> sets.whyNotMade(member, operand))
                    .or(() -> sets.complete(member, operand)
                            .filter(complete -> sets.isAuthored(member, operand))
                            .flatMap(complete -> answers.of(
                                    complete,
                                    now,
                                    () -> refusalOf(() -> cluster.trials().dryRunPod(complete))))
                            .map(words -> refused(member, "pod of the " + operand.kind(), words)));
            if (refusal.isPresent()) {
                return refusal;
            }
            specs.put(operand.kind(), pods.specOf(operand));
        }
        var node = member.node();
        return new SchedulingCheck(node, specs)
                .obstacle(() -> allocatables.of(
                        node.uid() + node.bootId(), now, () -> cluster.trials().allocatable(node.name())));
    }

    /** Why the operand's DaemonSet is not as it should be. Only a refusal is remembered. */
    Optional<StatusReason> ensure(ManagedNode member, Operand operand, Instant now) {
        var known = refusedSets.get(operand);
        var refusal = known != null && now.isBefore(known.getKey())
                ? Optional.of(known.getValue())
                : refusalOf(() -> sets.ensure(member, operand));
        if (known == null || !now.isBefore(known.getKey())) {
            refusedSets.values().removeIf(old -> !now.isBefore(old.getKey()));
            refusal.ifPresent(words -> refusedSets.put(operand, Map.entry(now.plus(ASK_AGAIN), words)));
        }
        return refusal.map(words -> refused(member, "DaemonSet of the " + operand.kind(), words));
    }

    /** The API server's words, if it refuses the request. */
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

    static StatusReason refused(ManagedNode member, String what, String words) {
        return StatusReason.of(
                Reason.OPERAND_REJECTED,
                "The API server refuses the " + what + " for node " + member.name() + ": " + words
                        + ". Correct the policy, or the rule that refuses it. gpunode keeps trying.");
    }

    /** An admin's label can keep an operand off a node. */
    static boolean isAllowed(ManagedNode member, Operand operand) {
        var value = member.node().labels().getOrDefault(operand.kind().deployLabel(), "true");
        return value.equals("true") || value.contains("paused-for-");
    }
}
