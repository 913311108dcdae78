package dev.gpunode.operator.controllers;

import dev.gpunode.operator.reconcile.ClusterCache;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.operator.reconcile.OperandDaemonSets;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.ControllerConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * Deletes an operand's DaemonSet when it has no pod and no node refers to it. {@link OperandDaemonSets} creates them
 * when a node needs them.
 */
@ControllerConfiguration(name = "operand", generationAwareEventProcessing = false)
public final class OperandDaemonSetReconciler implements Reconciler<DaemonSet> {
    /** No event tells that the last journal has closed, and a look at the cache costs no request. */
    private static final Duration RECHECK_INTERVAL = Duration.ofSeconds(15);

    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final OperandDaemonSets daemonSets;
    private final ReconcileTimer timer;

    OperandDaemonSetReconciler(
            ClusterCache cache, ClusterClient cluster, OperandDaemonSets daemonSets, ReconcileTimer timer) {
        this.cache = cache;
        this.cluster = cluster;
        this.daemonSets = daemonSets;
        this.timer = timer;
    }

    @Override
    public UpdateControl<DaemonSet> reconcile(DaemonSet resource, Context<DaemonSet> context) {
        return timer.reschedule(
                UpdateControl.noUpdate(), OperandDaemonSet.of(resource).flatMap(this::deleteIfUnused));
    }

    /** Returns when to check the DaemonSet again if no event comes first. */
    public Optional<Instant> deleteIfUnused(OperandDaemonSet set) {
        var now = timer.now();
        if (!set.empty() || set.deleting()) {
            return Optional.empty();
        }
        // The API server is asked too, because a stale cache must never remove a driver.
        if (cache.fleet().stream().anyMatch(set::isUsedBy)
                || cluster.hasNodeLabelled(set.kind().revisionLabel(), set.revision())) {
            return Optional.of(now.plus(RECHECK_INTERVAL));
        }
        if (ApiClients.writeUnlessStale(() -> cluster.delete(set))) {
            daemonSets.forget(set.name());
        }
        return Optional.empty();
    }
}
