package dev.gpunode.operator.uninstall;

import dev.gpunode.operator.controllers.GpuNodeOperator;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.coordination.v1.Lease;
import io.fabric8.kubernetes.api.model.coordination.v1.LeaseBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.Resource;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Stops the operator by holding its leader lease. The hold expires unless it is renewed, so a hook that is killed leaves
 * nothing to undo: the operator takes the lease back and continues.
 */
final class LeaseHold implements AutoCloseable {
    /** The operator's lease duration. Within this time, a leader notices that it has lost the lease, and exits. */
    static final Duration OPERATOR_LEASE_DURATION = Duration.ofSeconds(15);

    private static final String HOLDER = "gpunode-leave";
    private static final String OPERATOR_ACCOUNT = "gpunode-operator";
    private static final long RENEWAL_SECONDS = 3;

    /** The time that Helm gets to delete the operator. The lease is deleted with the operator's service account. */
    private static final Duration REMOVAL_TIME = Duration.ofMinutes(5);

    private final KubernetesClient client;
    private final String namespace;
    private final Duration duration;
    private final ScheduledExecutorService executor = Executors.newSingleThreadScheduledExecutor();

    /** Null unless this run holds the lease and must release it at the end. */
    private @Nullable Future<?> renewals;

    LeaseHold(KubernetesClient client, String namespace, Duration duration) {
        this.client = client;
        this.namespace = namespace;
        this.duration = duration;
    }

    /** Returns when no operator is active any more. */
    void acquire() throws InterruptedException {
        take();
        Thread.sleep(duration.toMillis());
        confirm();
    }

    /** Throws if the hold has expired, as it does when the API server is unreachable. */
    void confirm() {
        renew(duration);
    }

    /** Leaves the hold in place for long enough that Helm deletes the operator first. */
    synchronized void keepUntilRemoval() {
        renew(REMOVAL_TIME);
        renewals = null;
    }

    /** Releases the hold of this run or of an earlier run. */
    synchronized void release() {
        var found = lease().get();
        if (isOurs(found)) {
            ApiClients.deleteIfUnchanged(client, found);
        }
    }

    @Override
    public synchronized void close() {
        executor.shutdown();
        if (renewals != null) {
            renewals = null;
            release();
        }
    }

    private synchronized void take() {
        while (renewals == null) {
            var found = lease().get();
            var metadata = new ObjectMetaBuilder().withNamespace(namespace).withName(GpuNodeOperator.LEASE);
            var lease = found != null
                    ? found
                    : new LeaseBuilder().withMetadata(metadata.build()).build();
            try {
                var account = client.serviceAccounts().inNamespace(namespace).withName(OPERATOR_ACCOUNT);
                Optional.ofNullable(account.get()).ifPresent(lease::addOwnerReference);
                var resource = client.resource(held(lease, duration));
                if (found == null) {
                    resource.create();
                } else {
                    resource.update();
                }
                renewals = executor.scheduleWithFixedDelay(
                        this::renewQuietly, RENEWAL_SECONDS, RENEWAL_SECONDS, TimeUnit.SECONDS);
            } catch (KubernetesClientException e) {
                if (!ApiClients.isConflict(e) && !(ApiClients.isGone(e) && found != null)) {
                    throw e;
                }
            }
        }
    }

    private synchronized void renew(Duration ahead) {
        var found = lease().get();
        if (!isOurs(found)) {
            throw new IllegalStateException(
                    "the operator took its lease back while gpunode was being removed; uninstall again");
        }
        client.resource(held(found, ahead)).update();
    }

    private synchronized void renewQuietly() {
        try {
            if (renewals != null) {
                renew(duration);
            }
        } catch (KubernetesClientException | IllegalStateException e) {
            LoggerFactory.getLogger(LeaseHold.class).warn("Cannot renew the lease: {}", ApiClients.describe(e));
        }
    }

    /** A candidate adds its own lease duration to renewTime, so a longer hold needs a renewTime in the future. */
    private Lease held(Lease lease, Duration ahead) {
        var now = ZonedDateTime.now(ZoneOffset.UTC);
        return lease.edit()
                .withNewSpec()
                .withHolderIdentity(HOLDER)
                .withLeaseDurationSeconds((int) duration.toSeconds())
                .withAcquireTime(now)
                .withRenewTime(now.plus(ahead))
                .withLeaseTransitions(0)
                .endSpec()
                .build();
    }

    private static boolean isOurs(@Nullable Lease lease) {
        var spec = lease == null ? null : lease.getSpec();
        return spec != null && HOLDER.equals(spec.getHolderIdentity());
    }

    private Resource<Lease> lease() {
        return client.leases().inNamespace(namespace).withName(GpuNodeOperator.LEASE);
    }
}
