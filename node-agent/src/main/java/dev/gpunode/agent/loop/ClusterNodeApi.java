package dev.gpunode.agent.loop;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.OnChange;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.time.Clock;
import java.util.List;
import java.util.Optional;
import java.util.function.BiPredicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Implements {@link NodeApi} with three watches, each limited to this node. A node that uses DRA has a fourth. */
public final class ClusterNodeApi implements NodeApi, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ClusterNodeApi.class);

    private final KubernetesClient client;
    private final String name;
    private final SharedIndexInformer<Node> nodes;
    private final SharedIndexInformer<GpuNode> gpuNodes;
    private final SharedIndexInformer<Pod> pods;
    private final DraWatch dra;
    private volatile Runnable onDraChange = () -> {};
    private boolean readsClaims;

    public ClusterNodeApi(KubernetesClient client, String name) {
        this.client = client;
        this.name = name;
        nodes = client.nodes().withName(name).runnableInformer(0);
        gpuNodes = client.resources(GpuNode.class).withName(name).runnableInformer(0);
        pods = client.pods().inAnyNamespace().withField("spec.nodeName", name).runnableInformer(0);
        dra = new DraWatch(client, name, Clock.systemUTC(), () -> onDraChange.run());
    }

    @Override
    public void watch(Runnable onChange) {
        onDraChange = onChange;
        try {
            if (client.nodes().withName(name).get() == null) {
                throw new BadInputException(
                        "the cluster has no Node named '" + name + "'; pass this host's Node name to --node");
            }
            start(nodes, onChange, (before, after) -> NodeView.of(before).differsFrom(NodeView.of(after)));
            start(gpuNodes, onChange, NodeApi::matters);
            start(pods, onChange, (old, next) -> !PodView.of(List.of(old)).equals(PodView.of(List.of(next))));
        } catch (KubernetesClientException e) {
            throw new IllegalStateException("cannot watch the cluster at " + client.getMasterUrl() + ": "
                    + ApiClients.describe(e) + "; check KUBECONFIG, and that gpunode's CRDs are installed");
        }
    }

    private static <T> void start(SharedIndexInformer<T> informer, Runnable onChange, BiPredicate<T, T> matters) {
        informer.exceptionHandler((started, problem) -> {
                    LOG.debug("A watch broke", problem);
                    return started;
                })
                .addEventHandler(new OnChange<>(onChange, matters))
                .run();
    }

    @Override
    public Optional<View> cached() {
        return view(nodes.getStore().getByKey(name), gpuNodes.getStore().getByKey(name));
    }

    @Override
    public Optional<View> live() {
        var gpuNode = client.resources(GpuNode.class).withName(name).get();
        return view(client.nodes().withName(name).get(), gpuNode);
    }

    @Override
    public List<PodView> livePods() {
        var onNode = client.pods().inAnyNamespace().withField("spec.nodeName", name);
        var items = onNode.list().getItems();
        return readsClaims ? dra.withClaims(items) : PodView.of(items);
    }

    private Optional<View> view(@Nullable Node node, @Nullable GpuNode gpuNode) {
        if (node == null) {
            return Optional.empty();
        }
        var onNode = pods.getStore().list();
        var view = new View(NodeView.of(node), gpuNode, PodView.of(onNode));
        readsClaims = view.concernsDra();
        if (!readsClaims) {
            dra.close();
            return Optional.of(view);
        }
        return Optional.of(new View(view.node().with(dra.pool()), gpuNode, dra.withClaims(onNode)));
    }

    @Override
    public void patch(NodeView node, NodeChange change) {
        ApiClients.patchNode(client, name, change.asPatchOn(node));
    }

    @Override
    public void dryRun(NodeView node, NodeChange change) {
        ApiClients.dryRunPatchNode(client, name, change.asPatchOn(node));
    }

    @Override
    public void updateStatus(GpuNode gpuNode) {
        client.resource(gpuNode).updateStatus();
    }

    @Override
    public void close() {
        List.of(nodes, gpuNodes, pods).forEach(SharedIndexInformer::close);
        dra.close();
    }
}
