package dev.gpunode.cli.cluster;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.runtime.OnChange;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Watches the policies, GpuNodes and Nodes. A broken watch is retried without a time limit. */
public final class ClusterWatch implements AutoCloseable {
    /** This delay collects the several writes of one step, and limits the work in a busy cluster. */
    private static final Duration DEBOUNCE = Duration.ofMillis(200);

    private static final Duration MAX_WAIT = Duration.ofSeconds(2);

    private final Semaphore changes = new Semaphore(0);
    private final SharedIndexInformer<GpuNodePolicy> policies;
    private final SharedIndexInformer<GpuNode> gpuNodes;
    private final SharedIndexInformer<Node> nodes;

    ClusterWatch(KubernetesClient client) {
        policies = start(client.resources(GpuNodePolicy.class).runnableInformer(0));
        gpuNodes = start(client.resources(GpuNode.class).runnableInformer(0));
        nodes = start(client.nodes().runnableInformer(0));
    }

    /** Returns a snapshot after the next change, or after a short wait if nothing changes. */
    public ClusterSnapshot next() throws InterruptedException {
        if (changes.tryAcquire(MAX_WAIT.toMillis(), TimeUnit.MILLISECONDS)) {
            Thread.sleep(DEBOUNCE.toMillis());
            changes.drainPermits();
        }
        var views = nodes.getStore().list().stream().map(NodeView::of).toList();
        return ClusterSnapshot.of(
                policies.getStore().list(), views, gpuNodes.getStore().list());
    }

    /** While this is false, the snapshots may be out of date. */
    public boolean isConnected() {
        return Stream.of(policies, gpuNodes, nodes).allMatch(SharedIndexInformer::isWatching);
    }

    private <T> SharedIndexInformer<T> start(SharedIndexInformer<T> informer) {
        return informer.exceptionHandler((started, problem) -> started)
                .addEventHandler(new OnChange<>(changes::release))
                .run();
    }

    @Override
    public void close() {
        List.of(policies, gpuNodes, nodes).forEach(SharedIndexInformer::close);
    }
}
