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

/** The fleet as it changes. A watch that breaks is re-established, however long that takes. */
public final class ClusterWatch implements AutoCloseable {
    /** Lets the several writes of one step arrive, and bounds the work on a busy fleet. */
    private static final Duration TO_GATHER = Duration.ofMillis(200);

    private static final Duration TO_CHECK = Duration.ofSeconds(2);

    private final Semaphore changes = new Semaphore(0);
    private final SharedIndexInformer<GpuNodePolicy> policies;
    private final SharedIndexInformer<GpuNode> gpuNodes;
    private final SharedIndexInformer<Node> nodes;

    ClusterWatch(KubernetesClient client) {
        policies = start(client.resources(GpuNodePolicy.class).runnableInformer(0));
        gpuNodes = start(client.resources(GpuNode.class).runnableInformer(0));
        nodes = start(client.nodes().runnableInformer(0));
    }

    /** Returns at the next change, or after a short while without one. */
    public ClusterSnapshot next() throws InterruptedException {
        if (changes.tryAcquire(TO_CHECK.toMillis(), TimeUnit.MILLISECONDS)) {
            Thread.sleep(TO_GATHER.toMillis());
            changes.drainPermits();
        }
        return ClusterSnapshot.of(
                policies.getStore().list(),
                nodes.getStore().list().stream().map(NodeView::of).toList(),
                gpuNodes.getStore().list());
    }

    /** False while what {@link #next} returns may be out of date. */
    public boolean isLive() {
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
