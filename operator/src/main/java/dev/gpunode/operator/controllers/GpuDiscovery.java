package dev.gpunode.operator.controllers;

import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.discovery.DiscoveryAction;
import dev.gpunode.core.discovery.DiscoveryPod;
import dev.gpunode.core.discovery.DiscoveryQueue;
import dev.gpunode.operator.cluster.EventRecorder;
import dev.gpunode.operator.cluster.PodDeletion;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.LocalObjectReference;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.OwnerReference;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the nodes that have GPUs. {@link DiscoveryQueue} decides, and this class sends the requests. It has a thread of its own, so it
 * delays no reconcile. It only annotates a Node: {@link NodeReconciler} then sets nvidia.com/gpu.present.
 */
final class GpuDiscovery {
    private static final Logger LOG = LoggerFactory.getLogger(GpuDiscovery.class);
    private static final Duration WAIT_AFTER_ERROR = Duration.ofMinutes(1);

    private final KubernetesClient client;
    private final AgentSettings settings;
    private final Clock clock;
    private final Semaphore wakeUp = new Semaphore(0);

    /** The lock of this object guards it. No request is sent under that lock, because the informers take it. */
    private final DiscoveryQueue queue;

    /** @param client a client that reads and writes complete objects */
    GpuDiscovery(KubernetesClient client, AgentSettings settings, boolean enabled, Clock clock) {
        this.client = client;
        this.settings = settings;
        this.clock = clock;
        this.queue = new DiscoveryQueue(enabled);
    }

    synchronized void putNode(String name, @Nullable NodeView node) {
        if (queue.putNode(name, node)) {
            wakeUp.release();
        }
    }

    /** Takes any pod of the operator's namespace. */
    synchronized void putPod(String name, @Nullable Pod pod) {
        if (queue.putPod(name, pod == null ? null : DiscoveryPod.of(pod).orElse(null))) {
            wakeUp.release();
        }
    }

    /** Only the leader may call this. The thread ends with the process, which exits when it loses the lease. */
    void start(Predicate<NodeView> getsAgent) {
        var thread = new Thread(() -> run(getsAgent), "gpu-discovery");
        thread.setDaemon(true);
        thread.start();
    }

    private void run(Predicate<NodeView> getsAgent) {
        try {
            while (true) {
                try {
                    var millis = catchUp(getsAgent).map(until -> until.toEpochMilli() - clock.millis() + 1);
                    if (wakeUp.tryAcquire(millis.orElse(Long.MAX_VALUE), TimeUnit.MILLISECONDS)) {
                        wakeUp.drainPermits();
                    }
                } catch (RuntimeException e) {
                    LOG.error("The search for GPU nodes met an unexpected error, and will continue", e);
                    Thread.sleep(WAIT_AFTER_ERROR.toMillis());
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Does everything that is due. Returns when to continue if no event comes first. */
    Optional<Instant> catchUp(Predicate<NodeView> getsAgent) {
        while (true) {
            var action = next(getsAgent);
            if (action instanceof DiscoveryAction.Wait wait) {
                return Optional.ofNullable(wait.until());
            }
            carryOut(action);
        }
    }

    private synchronized DiscoveryAction next(Predicate<NodeView> getsAgent) {
        return queue.next(clock.instant(), getsAgent);
    }

    private synchronized Optional<DiscoveryAction> fail(NodeView node, String cause) {
        return queue.fail(node, cause, clock.instant());
    }

    private void carryOut(DiscoveryAction action) {
        if (action instanceof DiscoveryAction.CreatePod create) {
            send(
                    create.node(),
                    "create the pod",
                    () -> client.resource(podFor(create.node())).create());
        } else if (action instanceof DiscoveryAction.StoreResult store) {
            var node = store.node();
            send(node, "store the result", () -> {
                ApiClients.patchNode(
                        client, node.name(), store.result().asAnnotation().asPatchOn(node));
                LOG.info("Node {}: the search for GPUs ended with the result {}", node.name(), store.result());
            });
        } else if (action instanceof DiscoveryAction.DeletePod delete) {
            delete(delete.pod());
        } else if (action instanceof DiscoveryAction.Warn warn) {
            var node = new NodeBuilder()
                    .withNewMetadata()
                    .withName(warn.node().name())
                    .withUid(warn.node().uid())
                    .endMetadata();
            new EventRecorder(client, clock).record(node.build(), "Warning", "DiscoveryFailed", warn.text());
        }
    }

    /** A conflict means that the cache is behind, so an event follows. */
    private void send(NodeView node, String purpose, Runnable request) {
        try {
            request.run();
        } catch (KubernetesClientException e) {
            if (!ApiClients.isConflict(e)) {
                fail(node, "The request to " + purpose + " failed: " + ApiClients.describe(e))
                        .ifPresent(this::carryOut);
            }
        }
    }

    private void delete(DiscoveryPod pod) {
        var deletion = new PodDeletion(settings.namespace(), pod.name(), pod.uid());
        try {
            ApiClients.writeUnlessStale(() -> deletion.send(client));
        } catch (KubernetesClientException e) {
            LOG.warn("Could not delete pod {}, and will try again: {}", pod.name(), ApiClients.describe(e));
        }
    }

    /** The pod is bound to the node, so it also runs on a cordoned node. It is deleted with its Node. */
    Pod podFor(NodeView node) {
        try (var template = Objects.requireNonNull(GpuDiscovery.class.getResourceAsStream("discovery-pod.yaml"))) {
            var pod = client.getKubernetesSerialization().unmarshal(template, Pod.class);
            var metadata = pod.getMetadata();
            metadata.setNamespace(settings.namespace());
            metadata.setName(DiscoveryPod.nameFor(node));
            metadata.setOwnerReferences(List.of(new OwnerReference("v1", null, null, "Node", node.name(), node.uid())));
            pod.getSpec().setNodeName(node.name());
            pod.getSpec()
                    .setImagePullSecrets(settings.pullSecrets().stream()
                            .map(LocalObjectReference::new)
                            .toList());
            var container = pod.getSpec().getContainers().get(0);
            container.setImage(settings.image());
            container.setImagePullPolicy(settings.pullPolicy());
            return pod;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
