package dev.gpunode.operator.reconcile;

import dev.gpunode.api.StatusReason;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.operands.Access;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.operands.StalePulls;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps an operand's DaemonSet for as long as it has a pod, or a label, target or journal names it. */
final class OperandDaemonSets {
    private static final Logger LOG = LoggerFactory.getLogger(OperandDaemonSets.class);

    /** No event says that the last journal has closed, and asking the cache costs no request. */
    private static final Duration LOOK_AGAIN = Duration.ofSeconds(15);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final OperandPods pods;
    private final VariableResolver values;
    private final TrustedSettings authored;

    /** For each DaemonSet, some nodes that together ask for all of its access. Asking them spares a look at the whole fleet. */
    private final Map<String, List<String>> witnesses = new ConcurrentHashMap<>();

    OperandDaemonSets(
            ClusterCache cache,
            ClusterClient cluster,
            OperandPods pods,
            RevisionStore revisions,
            TrustedSettings authored) {
        this.authored = authored;
        this.cache = cache;
        this.cluster = cluster;
        this.pods = pods;
        values = new VariableResolver(cluster, revisions);
    }

    /** An existing DaemonSet changes only to follow a new mirror, and the pull secrets and tolerations that its nodes ask for. */
    void ensure(ManagedNode member, Operand operand) {
        var set = cache.operandSet(OperandPods.nameOf(operand)).orElse(null);
        if (isAuthored(member, operand) && (set == null || operand.alias() == null || hasImageOf(set, operand))) {
            ensureAuthored(member, operand);
        } else if (set != null
                && set.access() != null
                && operand.alias() == null
                && !pods.pullsOf(operand).equals(set.pulls())) {
            // The revision hashes the image, so this is what the DaemonSet was made from.
            write(set.access().givenTo(operand), false);
        }
    }

    boolean isAuthored(ManagedNode member, Operand operand) {
        return authored.names(member, operand);
    }

    /** Why the operand has no DaemonSet, and will get none. */
    Optional<StatusReason> whyNotMade(ManagedNode member, Operand operand) {
        return cache.operandSet(OperandPods.nameOf(operand)).isEmpty()
                        && !(isAuthored(member, operand)
                                && complete(member, operand).isPresent())
                ? Optional.of(TrustedSettings.unnamed(member, operand))
                : Optional.empty();
    }

    /** An alias is only the agent's word, and must not put another image into the DaemonSet of that name. */
    private static boolean hasImageOf(OperandDaemonSet set, Operand operand) {
        return set.pulls().contains(operand.image().substring(operand.image().indexOf('/') + 1) + " ");
    }

    private void ensureAuthored(ManagedNode member, Operand operand) {
        var complete = complete(member, operand);
        var set = cache.operandSet(OperandPods.nameOf(operand)).orElse(null);
        if (set == null && complete.isEmpty()) {
            LOG.warn(
                    "DaemonSet {} of node {} is gone, and no policy has the values of its variables any more. Put them back into the policy, or let its current revision reach the node.",
                    OperandPods.nameOf(operand),
                    member.name());
        } else if (set == null || !isCurrent(set, operand) || hasSurplus(set, member, operand)) {
            write(accessFor(member, operand).givenTo(complete.orElse(operand)), complete.isPresent());
        }
        if (set != null
                && member.report()
                        .filter(report -> StalePulls.areLikely(report, operand))
                        .isPresent()) {
            var stale = StalePulls.among(cluster.pods(member.name()), operand);
            if (!stale.isEmpty()) {
                cluster.evict(member.name(), stale);
            }
        }
    }

    /** The operand with the values of its variables. Empty if one of them is not known. */
    Optional<Operand> complete(ManagedNode member, Operand operand) {
        return values.fillIn(member, operand);
    }

    /** Asks the API server once more before it deletes: a stale cache must never cost a driver. */
    Optional<Instant> collect(String name, Instant now) {
        var set = cache.operandSet(name).orElse(null);
        if (set == null || !set.empty() || set.deleting()) {
            return Optional.empty();
        }
        if (cache.fleet().stream().anyMatch(set::isNamedBy)
                || cluster.hasNodeLabelled(set.kind().revisionLabel(), set.revision())) {
            return Optional.of(now.plus(LOOK_AGAIN));
        }
        try {
            cluster.delete(set);
            values.forget(name);
            witnesses.remove(name);
        } catch (KubernetesClientException e) {
            // The newer version's own event brings the next look.
            if (!ApiClients.isConflict(e) && !ApiClients.isGone(e)) {
                throw e;
            }
        }
        return Optional.empty();
    }

    private synchronized void write(Operand operand, boolean hasValues) {
        var live = cluster.operandSet(OperandPods.nameOf(operand)).orElse(null);
        if (live == null && hasValues) {
            cluster.createOperandSet(operand);
        } else if (live != null
                && !(isCurrent(live, operand) && Access.of(operand).covers(accessOf(live)))) {
            cluster.updateOperandSet(operand);
        }
    }

    private boolean isCurrent(OperandDaemonSet set, Operand operand) {
        return pods.pullsOf(operand).equals(set.pulls())
                && set.access() != null
                && set.access().covers(Access.of(operand));
    }

    /** Whether the DaemonSet may have a pull secret or a toleration that no node asks for any more. */
    private boolean hasSurplus(OperandDaemonSet set, ManagedNode member, Operand operand) {
        var asked = Access.of(operand).and(askedBy(member, operand));
        if (asked.covers(accessOf(set))) {
            return false;
        }
        for (var name : witnesses.getOrDefault(set.name(), List.of())) {
            asked = asked.and(cache.node(name)
                    .map(cache::member)
                    .map(other -> askedBy(other, operand))
                    .orElse(Access.NONE));
        }
        return !asked.covers(accessOf(set));
    }

    private Access accessFor(ManagedNode member, Operand operand) {
        var all = Access.NONE;
        var asking = new ArrayList<String>();
        for (var other : cache.fleet()) {
            var asked = askedBy(other, operand);
            if (!all.covers(asked)) {
                all = all.and(asked);
                asking.add(other.name());
            }
        }
        witnesses.put(OperandPods.nameOf(operand), asking);
        return all.and(askedBy(member, operand)).and(Access.of(operand));
    }

    /** A node that runs the operand, but whose report is missing, keeps all that it has. */
    private Access askedBy(ManagedNode member, Operand operand) {
        var revision = operand.revision();
        return member.operands().stream()
                .filter(own -> own.revision().equals(revision) && isAuthored(member, own))
                .map(Access::of)
                .reduce(Access::and)
                .or(() -> cache.operandSet(OperandPods.nameOf(operand))
                        .filter(set -> set.isNamedBy(member))
                        .map(OperandDaemonSets::accessOf))
                .orElse(Access.NONE);
    }

    private static Access accessOf(OperandDaemonSet set) {
        return Objects.requireNonNullElse(set.access(), Access.NONE);
    }
}
