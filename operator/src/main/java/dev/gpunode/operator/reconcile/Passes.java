package dev.gpunode.operator.reconcile;

import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.operands.OperandPods;
import java.time.Clock;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * All that one leader does. Each pass returns when it wants to run again if no event comes first, and must be retried if it throws.
 * Passes may run side by side, but not two for one name.
 */
public final class Passes {
    private final NodePass nodes;
    private final PolicyPass policies;
    private final OperandDaemonSets operands;
    private final ReapplyGrantIssuer reapplyGrants;
    private final Clock clock;

    public Passes(ClusterCache cache, ClusterClient cluster, OperandPods pods, Clock clock, Supplier<String> grantIds) {
        var revisions = new RevisionStore(cache, cluster, pods.namespace());
        this.operands = new OperandDaemonSets(cache, cluster, pods, revisions, new TrustedSettings(revisions::specs));
        var preparer = new NodePreparer(cache, cluster, pods, operands);
        this.nodes = new NodePass(cache, cluster, preparer, revisions);
        this.policies = new PolicyPass(
                cache,
                cluster,
                new GrantIssuer(cache, cluster, preparer, grantIds),
                new KubeVirtEditor(cache, cluster::edit),
                revisions);
        this.reapplyGrants = new ReapplyGrantIssuer(cache, cluster, revisions, grantIds);
        this.clock = clock;
    }

    public Optional<Instant> node(String name) {
        return Stream.concat(nodes.run(name, now()).stream(), reapplyGrants.serve(name, now()).stream())
                .min(Instant::compareTo);
    }

    public Optional<Instant> policy(String name) {
        return policies.run(name, now());
    }

    public Optional<Instant> operandSet(String name) {
        return operands.collect(name, now());
    }

    private Instant now() {
        return clock.instant().truncatedTo(ChronoUnit.MILLIS);
    }
}
