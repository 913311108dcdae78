package dev.gpunode.operator.reconcile;

import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.operands.Access;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.operands.StalePulls;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Creates the DaemonSets of the operands that nodes need. An existing DaemonSet changes only to follow the image
 * registry override, and the pull secrets, tolerations and pod options that its nodes need.
 */
public final class OperandDaemonSets {
    private static final Logger LOG = LoggerFactory.getLogger(OperandDaemonSets.class);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final OperandPods pods;
    private final VariableResolver variables;
    private final TrustedSettings trusted;

    /** For each DaemonSet, a few nodes that together need all its access. Checking them avoids a scan of the fleet. */
    private final Map<String, List<String>> accessUsers = new ConcurrentHashMap<>();

    /** The DaemonSets that were deleted, as the cache showed them then. It may go on showing them for a while. */
    private final Map<String, OperandDaemonSet> deleted = new ConcurrentHashMap<>();

    /** @param specs the current and earlier policy specs, in which the values of variables are looked up */
    public OperandDaemonSets(
            ClusterCache cache,
            ClusterClient cluster,
            OperandPods pods,
            Supplier<List<GpuNodePolicySpec>> specs,
            TrustedSettings trusted) {
        this.cache = cache;
        this.cluster = cluster;
        this.pods = pods;
        variables = new VariableResolver(cluster, specs);
        this.trusted = trusted;
    }

    /** Drops what is remembered about a DaemonSet that was deleted because it was unused. */
    public void forget(String name) {
        variables.forget(name);
        accessUsers.remove(name);
        deleted.values().removeIf(set -> !cache.operandSet(set.name()).equals(Optional.of(set)));
        cache.operandSet(name).ifPresent(set -> deleted.put(name, set));
    }

    void ensure(ManagedNode node, Operand operand) {
        var set = cached(operand).orElse(null);
        if (isTrusted(node, operand) && (set == null || operand.alias() == null || hasImageOf(set, operand))) {
            ensureTrusted(node, operand, set);
        } else if (set != null
                && set.access() != null
                && operand.alias() == null
                && !pods.pullsOf(operand).equals(set.pulls())) {
            // The revision is a hash that covers the image, so the DaemonSet was created from this operand.
            write(set.access().givenTo(operand), false);
        }
    }

    /** Whether a policy names the operand's settings, so that they do not rest on the agent's report alone. */
    boolean isTrusted(ManagedNode node, Operand operand) {
        return trusted.names(node, operand);
    }

    /** Returns the operand with the values of its variables, or nothing if a value is not known. */
    Optional<Operand> withValues(ManagedNode node, Operand operand) {
        return variables.resolve(node, operand);
    }

    /** Returns why the operand has no DaemonSet and will not get one. */
    Optional<StatusReason> whyNotCreated(ManagedNode node, Operand operand) {
        boolean available = cached(operand).isPresent()
                || (isTrusted(node, operand) && withValues(node, operand).isPresent());
        return available ? Optional.empty() : Optional.of(TrustedSettings.unnamed(node, operand));
    }

    /** An alias comes from the agent alone, so it must not put another image into the DaemonSet of that name. */
    private static boolean hasImageOf(OperandDaemonSet set, Operand operand) {
        return set.pulls().contains(operand.image().substring(operand.image().indexOf('/') + 1) + " ");
    }

    private void ensureTrusted(ManagedNode node, Operand operand, @Nullable OperandDaemonSet set) {
        var complete = withValues(node, operand);
        if (set == null && complete.isEmpty()) {
            LOG.warn("""
                    DaemonSet {} of node {} is missing, and no policy has the values of its variables any more. Add \
                    them to the policy again, or let its current revision reach the node.""", OperandPods.nameOf(operand), node.name());
        } else if (set == null || !isCurrent(set, operand) || mayHaveUnusedAccess(set, node, operand)) {
            write(accessOfAllNodes(node, operand).givenTo(complete.orElse(operand)), complete.isPresent());
        }
        if (set != null && node.reports(report -> StalePulls.areLikely(report, operand))) {
            var stale = StalePulls.among(cluster.pods(node.name()), operand);
            if (!stale.isEmpty()) {
                cluster.evict(node.name(), stale);
            }
        }
    }

    private synchronized void write(Operand operand, boolean mayCreate) {
        var live = cluster.operandSet(OperandPods.nameOf(operand)).orElse(null);
        if (live == null && mayCreate) {
            cluster.createOperandSet(operand);
        } else if (live != null
                && !(isCurrent(live, operand) && Access.of(operand).covers(live.accessOrNone()))) {
            if (!live.accessOrNone()
                    .options()
                    .priorityClass()
                    .equals(operand.options().priorityClass())) {
                // The API server accepts a DaemonSet with an unknown class, and then refuses each of its pods.
                cluster.dryRunPod(mayCreate ? operand : operand.withEnv(List.of()));
            }
            cluster.updateOperandSet(operand);
        }
    }

    private boolean isCurrent(OperandDaemonSet set, Operand operand) {
        var access = set.access();
        return pods.pullsOf(operand).equals(set.pulls()) && access != null && access.covers(Access.of(operand));
    }

    /** Whether the DaemonSet may have a pull secret or a toleration that no node needs any more. */
    private boolean mayHaveUnusedAccess(OperandDaemonSet set, ManagedNode node, Operand operand) {
        if (Access.of(operand).covers(set.accessOrNone())) {
            return false;
        }
        var own = Access.of(operand).and(neededBy(node, operand));
        return !own.covers(set.accessOrNone())
                && !accessUsers.getOrDefault(set.name(), List.of()).stream()
                        .flatMap(name -> cache.managedNode(name).stream())
                        .map(other -> neededBy(other, operand))
                        .reduce(own, Access::and)
                        .covers(set.accessOrNone());
    }

    private Access accessOfAllNodes(ManagedNode node, Operand operand) {
        var all = Access.NONE;
        var users = new ArrayList<String>();
        for (var other : cache.fleet()) {
            var needed = neededBy(other, operand);
            if (!all.covers(needed)) {
                all = all.and(needed);
                users.add(other.name());
            }
        }
        accessUsers.put(OperandPods.nameOf(operand), users);
        return all.and(neededBy(node, operand)).and(Access.of(operand));
    }

    /** A node that runs the operand but has no report keeps all the access that the DaemonSet has. */
    private Access neededBy(ManagedNode node, Operand operand) {
        var revision = operand.revision();
        return node.operands().stream()
                .filter(own -> own.revision().equals(revision) && isTrusted(node, own))
                .map(Access::of)
                .reduce(Access::and)
                .or(() -> cached(operand).filter(set -> set.isUsedBy(node)).map(OperandDaemonSet::accessOrNone))
                .orElse(Access.NONE);
    }

    private Optional<OperandDaemonSet> cached(Operand operand) {
        return cache.operandSet(OperandPods.nameOf(operand)).filter(set -> !set.equals(deleted.get(set.name())));
    }
}
