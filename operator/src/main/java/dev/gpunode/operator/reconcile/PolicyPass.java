package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.rollout.RolloutGate;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/** Summarises a policy's nodes, hands out its grants, and holds it while it has nodes to leave. */
record PolicyPass(
        ClusterCache cache,
        ClusterClient cluster,
        GrantIssuer granter,
        KubeVirtEditor kubeVirt,
        RevisionStore revisions) {
    private static final Duration AFTER_REFUSAL = Duration.ofMinutes(1);

    Optional<Instant> run(String name, Instant now) {
        return cache.policies().stream()
                .filter(policy -> policy.name().equals(name))
                .findFirst()
                .flatMap(policy -> remember(policy, now));
    }

    /** Nothing is granted until what has happened so far is stored. */
    private Optional<Instant> remember(GpuNodePolicy policy, Instant now) {
        if (!policy.leaving() && !policy.hasFinalizer(WellKnownKeys.FINALIZER)) {
            write(() -> cluster.writeFinalizers(
                    policy,
                    Stream.concat(policy.getFinalizers().stream(), Stream.of(WellKnownKeys.FINALIZER))
                            .toList()));
            return Optional.empty();
        }
        var roll = cache.roll(Set.of()).under(policy);
        try {
            if (revisions.of(policy.name()).isAheadOf(policy)) {
                return Optional.empty();
            }
            var memory = revisions.review(policy, roll, now);
            return run(policy, policy.with(policy.getStatus().with(memory)), roll, now);
        } catch (RevisionStore.Refused e) {
            var status = new PolicyStatusBuilder(policy, roll)
                    .stalledBy(
                            StatusReason.of(
                                    Reason.RETRYING,
                                    "The API server refuses access to the ControllerRevisions of policy "
                                            + policy.name() + ", so no change starts: " + e.getMessage()
                                            + ". Check the operator's Role and the namespace's quotas."),
                            now);
            if (!status.equals(policy.getStatus())) {
                write(() -> cluster.writeStatus(policy, status));
            }
            return Optional.of(now.plus(AFTER_REFUSAL));
        }
    }

    /** @param policy the stored one, with its memory brought up to date */
    private Optional<Instant> run(GpuNodePolicy stored, GpuNodePolicy policy, FleetSummary roll, Instant now) {
        var members = roll.members();
        var status = new PolicyStatusBuilder(policy, roll).status(now);
        boolean published = status.equals(stored.getStatus());
        if (!published) {
            write(() -> cluster.writeStatus(policy, status));
        }
        boolean known = policy.skew().isEmpty();
        var serveAgain =
                known && members.stream().anyMatch(member -> member.request().isPresent())
                        ? granter.serve(policy.with(status), now)
                        : Optional.<Instant>empty();
        var reason = Condition.find(status.conditions(), Condition.READY)
                .map(ready -> Reason.of(ready.reason()))
                .orElseThrow();
        var permitAgain = !known
                ? Optional.<Instant>empty()
                : kubeVirt.run(
                        policy,
                        members,
                        Set.of(Reason.CONVERGED, Reason.NO_NODE_SELECTED, Reason.LEFT)
                                .contains(reason),
                        now);
        revisions.prune(policy, policy.isMarkedForDeletion() && reason == Reason.LEFT, now);
        if (published && reason == Reason.LEFT && policy.hasFinalizer(WellKnownKeys.FINALIZER)) {
            write(() -> cluster.writeFinalizers(
                    policy,
                    policy.getFinalizers().stream()
                            .filter(name -> !name.equals(WellKnownKeys.FINALIZER))
                            .toList()));
        }
        var retries = members.stream()
                .flatMap(member -> Stream.ofNullable(member.spec().deferral())
                        .flatMap(deferral -> Stream.concat(
                                Stream.ofNullable(deferral.notBefore()),
                                RolloutScheduler.settlesAt(member, now).stream())))
                .filter(now::isBefore);
        return Stream.of(
                        retries,
                        RolloutGate.asPublished(policy).nextOpening(now).stream(),
                        permitAgain.stream(),
                        serveAgain.stream())
                .flatMap(Function.identity())
                .min(Instant::compareTo);
    }

    /** Conditional on the version that was read; the newer one's own event brings the next try. */
    private static void write(Runnable request) {
        try {
            request.run();
        } catch (KubernetesClientException e) {
            if (!ApiClients.isConflict(e) && !ApiClients.isGone(e)) {
                throw e;
            }
        }
    }
}
