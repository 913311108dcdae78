package dev.gpunode.operator.uninstall;

import dev.gpunode.operator.controllers.Controllers;
import dev.gpunode.runtime.ApiClients;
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
 * Keeps the operator from acting by holding its leader lease. The hold runs out unless it is renewed, so a hook that is killed leaves
 * nothing to be undone: the operator takes the lease back, and carries on.
 */
final class LeaseHold implements AutoCloseable {

    private static final String HOLDER = "gpunode-leave";
    private static final String OPERATOR = "gpunode-operator";
    /** The operator's own lease duration. Within it, a leader sees that it has lost the lease or fails to renew it, and exits. */
    private static final Duration TERM = Duration.ofSeconds(15);

    private static final Duration RENEWAL = Duration.ofSeconds(3);
    /** For Helm to delete the operator. The lease goes with the operator's account. */
    private static final Duration AFTERWARDS = Duration.ofMinutes(5);

    private final KubernetesClient client;
    private final String namespace;
    private final ScheduledExecutorService renewals = Executors.newSingleThreadScheduledExecutor();
    private @Nullable Future<?> renewal;
    private boolean held;
    private boolean ended;

    LeaseHold(KubernetesClient client, String namespace) {
        this.client = client;
        this.namespace = namespace;
    }

    /** Returns once no operator acts any more. */
    void begin() throws InterruptedException {
        take();
        renewal = renewals.scheduleWithFixedDelay(
                this::renewQuietly, RENEWAL.toSeconds(), RENEWAL.toSeconds(), TimeUnit.SECONDS);
        Thread.sleep(TERM.toMillis());
        confirm();
    }

    /** Throws if the hold ran out meanwhile, as when the API server was away. */
    void confirm() {
        renew(TERM);
    }

    /** Leaves the hold in place for long enough that the operator is deleted first. */
    synchronized void outlast() {
        renew(AFTERWARDS);
        ended = true;
    }

    /** Gives back this run's hold, or an earlier run's. */
    synchronized void release() {
        var found = lease().get();
        if (isOurs(found)) {
            client.resource(found)
                    .lockResourceVersion(found.getMetadata().getResourceVersion())
                    .delete();
        }
    }

    @Override
    public synchronized void close() {
        if (renewal != null) {
            renewal.cancel(false);
        }
        renewals.shutdown();
        if (held && !ended) {
            ended = true;
            release();
        }
    }

    private synchronized void take() {
        while (true) {
            var found = lease().get();
            try {
                var lease = found != null
                        ? found
                        : new LeaseBuilder()
                                .withNewMetadata()
                                .withNamespace(namespace)
                                .withName(Controllers.LEASE)
                                .endMetadata()
                                .build();
                Optional.ofNullable(client.serviceAccounts()
                                .inNamespace(namespace)
                                .withName(OPERATOR)
                                .get())
                        .ifPresent(lease::addOwnerReference);
                var resource = client.resource(holding(lease, TERM));
                held = (found == null ? resource.create() : resource.update()) != null;
                return;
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
        client.resource(holding(found, ahead)).update();
    }

    private synchronized void renewQuietly() {
        try {
            if (!ended) {
                renew(TERM);
            }
        } catch (KubernetesClientException | IllegalStateException e) {
            LoggerFactory.getLogger(LeaseHold.class).warn("Cannot renew the lease: {}", ApiClients.describe(e));
        }
    }

    /** A candidate adds its own lease duration to renewTime, whatever the lease says. So a longer hold is a time in the future. */
    private static Lease holding(Lease lease, Duration ahead) {
        var now = ZonedDateTime.now(ZoneOffset.UTC);
        return lease.edit()
                .withNewSpec()
                .withHolderIdentity(HOLDER)
                .withLeaseDurationSeconds((int) TERM.toSeconds())
                .withAcquireTime(now)
                .withRenewTime(now.plus(ahead))
                .withLeaseTransitions(0)
                .endSpec()
                .build();
    }

    private static boolean isOurs(@Nullable Lease lease) {
        return lease != null
                && lease.getSpec() != null
                && HOLDER.equals(lease.getSpec().getHolderIdentity());
    }

    private Resource<Lease> lease() {
        return client.leases().inNamespace(namespace).withName(Controllers.LEASE);
    }
}
