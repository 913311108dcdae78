package dev.gpunode.operator.controllers;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.core.policy.PolicySkew;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.operator.reconcile.ClusterCache;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.ConfigMapCopier;
import dev.gpunode.operator.reconcile.GrantIssuer;
import dev.gpunode.operator.reconcile.KubeVirtEditor;
import dev.gpunode.operator.reconcile.NextReconcile;
import dev.gpunode.operator.reconcile.RevisionStore;
import dev.gpunode.runtime.ApiClients;
import io.javaoperatorsdk.operator.api.reconciler.Cleaner;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.ControllerConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.DeleteControl;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Runs the rollout of a policy. Each reconcile has five steps:
 *
 * <ol>
 *   <li>It copies the ConfigMaps that the policy names. Their contents are part of the revision.
 *   <li>It stores the policy's revision and its outcome so far. No grant is issued until they are stored.
 *   <li>It summarizes the policy's nodes in the status.
 *   <li>It lets the {@link GrantIssuer} answer the nodes that request a disruption.
 *   <li>It updates the devices that KubeVirt permits.
 * </ol>
 *
 * <p>The {@link NodeReconciler} assigns the revision to each node, and drains the nodes that have a grant.
 */
@ControllerConfiguration(
        name = "gpunodepolicy",
        finalizerName = WellKnownKeys.FINALIZER,
        generationAwareEventProcessing = false)
public final class GpuNodePolicyReconciler implements Reconciler<GpuNodePolicy>, Cleaner<GpuNodePolicy> {
    private static final Duration RETRY_AFTER_REFUSAL = Duration.ofMinutes(1);
    private static final Set<Reason> SETTLED = Set.of(Reason.CONVERGED, Reason.NO_NODE_SELECTED, Reason.LEFT);

    private final Informers informers;
    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final RevisionStore revisions;
    private final ConfigMapCopier configMaps;
    private final GrantIssuer grants;
    private final KubeVirtEditor kubeVirt;
    private final ReconcileTimer timer;

    /** @param released whether the stored status says that the policy has released all its nodes */
    private record Outcome(boolean released, Optional<Instant> next) {}

    GpuNodePolicyReconciler(
            Informers informers,
            ClusterCache cache,
            ClusterClient cluster,
            RevisionStore revisions,
            ConfigMapCopier configMaps,
            GrantIssuer grants,
            ReconcileTimer timer) {
        this.informers = informers;
        this.cache = cache;
        this.cluster = cluster;
        this.revisions = revisions;
        this.configMaps = configMaps;
        this.grants = grants;
        this.kubeVirt = new KubeVirtEditor(cache, cluster::edit);
        this.timer = timer;
    }

    @Override
    public List<EventSource<?, GpuNodePolicy>> prepareEventSources(EventSourceContext<GpuNodePolicy> context) {
        return List.of(informers.policyTriggers(), informers.configMaps(context));
    }

    @Override
    public UpdateControl<GpuNodePolicy> reconcile(GpuNodePolicy policy, Context<GpuNodePolicy> context) {
        var outcome = rollOut(policy, timer.now());
        if (outcome.released()) {
            removeFinalizerForUninstall(policy);
        }
        return timer.reschedule(UpdateControl.noUpdate(), outcome.next());
    }

    /** Releasing the nodes of a deleted policy is a rollout too. The finalizer stays until it has finished. */
    @Override
    public DeleteControl cleanup(GpuNodePolicy policy, Context<GpuNodePolicy> context) {
        var outcome = rollOut(policy, timer.now());
        return outcome.released()
                ? DeleteControl.defaultDelete()
                : timer.reschedule(DeleteControl.noFinalizerRemoval(), outcome.next());
    }

    private Outcome rollOut(GpuNodePolicy stored, Instant now) {
        var nodes = cache.summary(Set.of()).under(stored);
        try {
            if (revisions.historyOf(stored.name()).isAheadOf(stored)) {
                // The cache has an old version of the policy. The event for the new version will follow.
                return new Outcome(false, Optional.empty());
            }
            var copies = stored.leaving() ? stored.getStatus().configMaps() : configMaps.copy(stored);
            if (!copies.equals(stored.getStatus().configMaps())) {
                // Everything else works from the stored status, so that all readers agree on the revision.
                var resolved =
                        stored.with(stored.getStatus().with(stored.getStatus().memory(), copies));
                writeStatus(stored, new PolicyStatusBuilder(resolved, nodes).status(now));
                return new Outcome(false, Optional.empty());
            }
            var policy = stored.with(stored.getStatus().with(revisions.recordOutcomes(stored, nodes, now)));
            var status = new PolicyStatusBuilder(policy, nodes).status(now);
            boolean changed = writeStatus(stored, status);
            var ready = Condition.find(status.conditions(), Condition.READY).orElseThrow();
            var reason = Reason.of(ready.reason());

            var next = new NextReconcile(now);
            if (PolicySkew.of(policy).isEmpty()) {
                if (nodes.members().stream().anyMatch(node -> node.request().isPresent())) {
                    next.add(grants.answerRequests(policy.with(status), now));
                }
                next.add(kubeVirt.update(policy, nodes.members(), SETTLED.contains(reason), now));
            }
            revisions.prune(policy, policy.isMarkedForDeletion() && reason == Reason.LEFT, now);
            configMaps.deleteUnused();
            if (copies.stream().anyMatch(copy -> copy.problem() != null)) {
                next.add(now.plus(RETRY_AFTER_REFUSAL));
            }
            next.add(RolloutGate.asPublished(policy).nextOpening(now));
            for (var node : nodes.members()) {
                var deferral = node.spec().deferral();
                if (deferral != null) {
                    next.add(Optional.ofNullable(deferral.notBefore()));
                    next.add(RolloutScheduler.settlesAt(node, now));
                }
            }
            return new Outcome(!changed && reason == Reason.LEFT, next.time());
        } catch (RevisionStore.Refused e) {
            var message = """
                    No change can start, because the API server refuses access to the ControllerRevisions of policy \
                    %s: %s. Check the operator's Role and the namespace's quotas.""".formatted(stored.name(), e.getMessage());
            writeStatus(
                    stored,
                    new PolicyStatusBuilder(stored, nodes).stalledBy(StatusReason.of(Reason.RETRYING, message), now));
            return new Outcome(false, Optional.of(now.plus(RETRY_AFTER_REFUSAL)));
        }
    }

    /**
     * Returns whether the status has changed. It is not written through {@link UpdateControl}, because the write must
     * be conditional and must come before the grants.
     */
    private boolean writeStatus(GpuNodePolicy policy, GpuNodePolicyStatus status) {
        boolean changed = !status.equals(policy.getStatus());
        if (changed) {
            ApiClients.writeUnlessStale(() -> cluster.writeStatus(policy, status));
        }
        return changed;
    }

    /**
     * The uninstall hook releases a policy with an annotation and does not delete it, so the SDK does not call {@link
     * #cleanup}. The finalizer must still go, or the policy could not be deleted after the operator is removed. Only
     * the cache shows whether it is there: see {@link Informers}.
     */
    private void removeFinalizerForUninstall(GpuNodePolicy policy) {
        var others = new ArrayList<>(cache.policy(policy.name()).orElse(policy).getFinalizers());
        if (others.remove(WellKnownKeys.FINALIZER)) {
            ApiClients.writeUnlessStale(() -> cluster.writeFinalizers(policy, others));
        }
    }
}
