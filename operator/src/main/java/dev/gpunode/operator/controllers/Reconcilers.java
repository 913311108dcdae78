package dev.gpunode.operator.controllers;

import dev.gpunode.api.policy.Budget;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterCache;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.ConfigMapCopier;
import dev.gpunode.operator.reconcile.GrantIssuer;
import dev.gpunode.operator.reconcile.NodePreparer;
import dev.gpunode.operator.reconcile.OperandDaemonSets;
import dev.gpunode.operator.reconcile.ReapplyGrantIssuer;
import dev.gpunode.operator.reconcile.RevisionStore;
import java.time.Clock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The reconcilers of one leader. They reach the cluster only through {@link ClusterCache} and {@link ClusterClient}, so
 * the fault sweep can run them on one thread against a simulated cluster.
 */
public record Reconcilers(GpuNodePolicyReconciler policies, NodeReconciler nodes, OperandDaemonSetReconciler operands) {
    /** Connects the reconcilers and their collaborators. Only the methods that the SDK calls use the informers. */
    public static Reconcilers create(
            Informers informers,
            ClusterCache cache,
            ClusterClient cluster,
            OperandPods pods,
            Clock clock,
            Supplier<String> grantIds,
            @Nullable Budget fleetLimit) {
        var revisions = new RevisionStore(cache, cluster, pods.namespace());
        var daemonSets =
                new OperandDaemonSets(cache, cluster, pods, revisions::specs, new TrustedSettings(revisions::specs));
        var preparer = new NodePreparer(cache, cluster, pods, daemonSets);
        var grants = new GrantIssuer(cache, cluster, preparer, grantIds, fleetLimit);
        var reapplyGrants = new ReapplyGrantIssuer(cache, cluster, revisions, grants, grantIds);
        var configMaps = new ConfigMapCopier(cache, cluster, pods.namespace(), revisions::specs);
        var timer = new ReconcileTimer(clock);
        return new Reconcilers(
                new GpuNodePolicyReconciler(informers, cache, cluster, revisions, configMaps, grants, timer),
                new NodeReconciler(informers, cache, cluster, revisions, preparer, reapplyGrants, timer),
                new OperandDaemonSetReconciler(cache, cluster, daemonSets, timer));
    }
}
