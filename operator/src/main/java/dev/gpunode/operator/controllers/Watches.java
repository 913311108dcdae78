package dev.gpunode.operator.controllers;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.cluster.AgentDaemonSet;
import dev.gpunode.operator.cluster.Fabric8ClusterClient;
import dev.gpunode.operator.cluster.KubeVirtWatch;
import dev.gpunode.operator.cluster.LeanListInterceptor;
import dev.gpunode.operator.reconcile.FleetCache;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.javaoperatorsdk.operator.api.config.informer.InformerEventSourceConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.processing.event.ResourceID;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import io.javaoperatorsdk.operator.processing.event.source.informer.InformerEventSource;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One watch of each kind, all feeding one cache. */
final class Watches implements FleetCache.Wakeups {
    final Queue<Node> nodeQueue = new Queue<>();
    final Queue<GpuNodePolicy> policyQueue = new Queue<>();
    final Queue<DaemonSet> setQueue = new Queue<>();
    final FleetCache cache = new FleetCache(this);

    private final AgentDaemonSet agents;

    Watches(AgentDaemonSet agents) {
        this.agents = agents;
    }

    @Override
    public void node(String name) {
        // The SDK would remember the name of a node that is gone for ever.
        if (cache.node(name).isPresent()) {
            nodeQueue.wake(new ResourceID(name));
        }
    }

    @Override
    public void policy(String name) {
        policyQueue.wake(new ResourceID(name));
    }

    @Override
    public void operandSet(String name) {
        setQueue.wake(new ResourceID(name, agents.namespace()));
    }

    Feed<Node> nodes() {
        return new Feed<>(Node::new, (name, node) -> cache.putNode(name, node == null ? null : compact(node)));
    }

    Feed<GpuNodePolicy> policies() {
        return new Feed<>(GpuNodePolicy::new, cache::putPolicy);
    }

    Feed<DaemonSet> daemonSets() {
        return new Feed<>(DaemonSet::new, (key, set) -> {
            var name = key.substring(key.indexOf('/') + 1);
            if (name.equals(AgentDaemonSet.NAME)) {
                cache.putAgentSet(agents.isCurrent(set));
            } else {
                cache.putOperandSet(
                        name,
                        Optional.ofNullable(set).flatMap(OperandDaemonSet::of).orElse(null));
            }
        });
    }

    /** The kinds that have no work queue of their own. */
    List<EventSource<?, Node>> others(EventSourceContext<Node> context) {
        return List.of(
                watch(
                        GpuNode.class,
                        new Feed<>(
                                GpuNode::new,
                                (name, gpuNode) -> cache.putGpuNode(
                                        name,
                                        gpuNode == null ? null : gpuNode.with(gpuNode.getSpec(), gpuNode.getStatus()))),
                        context),
                watch(Pod.class, new Feed<>(Pod::new, this::putPod), context),
                new KubeVirtSource(new KubeVirtWatch(context.getClient(), cache::putKubeVirt)));
    }

    private static <R extends HasMetadata> EventSource<R, Node> watch(
            Class<R> type, Feed<R> feed, EventSourceContext<Node> context) {
        return new InformerEventSource<>(
                InformerEventSourceConfiguration.from(type, Node.class)
                        .withItemStore(feed)
                        .withSecondaryToPrimaryMapper(ignored -> Set.of())
                        // Without this the SDK keeps an index from each primary to its secondaries, which nothing
                        // reads.
                        .withPrimaryToSecondaryMapper(ignored -> Set.of())
                        .withInformerListLimit(Fabric8ClusterClient.PAGE)
                        .withWatchAllNamespaces()
                        .build(),
                context);
    }

    private void putPod(String key, @Nullable Pod pod) {
        cache.putPod(key, pod == null ? null : placed(pod));
        if (key.startsWith(agents.namespace() + "/")) {
            cache.putStartingPod(
                    key, Optional.ofNullable(pod).flatMap(StartingPod::of).orElse(null));
        }
    }

    private FleetCache.@Nullable PlacedPod placed(Pod pod) {
        var node = pod.getSpec().getNodeName();
        if (node == null || (!agents.runs(pod) && !PodView.mayUseGpu(pod))) {
            return null;
        }
        return PodView.of(List.of(pod)).stream()
                .map(facts -> new FleetCache.PlacedPod(node, facts, agents.isReadyAgent(pod)))
                .findAny()
                .orElse(null);
    }

    /** Others' annotations go. Nodes have most labels in common, so they share the strings. */
    private static NodeView compact(Node node) {
        var metadata = node.getMetadata();
        metadata.getAnnotations().keySet().removeIf(key -> !LeanListInterceptor.isRead(key));
        metadata.setAnnotations(Map.copyOf(metadata.getAnnotations()));
        metadata.setLabels(metadata.getLabels().entrySet().stream()
                .collect(Collectors.toUnmodifiableMap(
                        label -> label.getKey().intern(),
                        label -> label.getValue().intern())));
        return NodeView.of(node);
    }
}
