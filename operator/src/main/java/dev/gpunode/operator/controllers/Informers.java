package dev.gpunode.operator.controllers;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeFeatureDiscovery;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.kubevirt.KubeVirt;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.operator.cluster.KubeVirtWatch;
import dev.gpunode.operator.cluster.LeanListInterceptor;
import dev.gpunode.operator.reconcile.FleetCache;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import dev.gpunode.runtime.kubernetes.Pages;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.PodSpecBuilder;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.informers.cache.ItemStore;
import io.javaoperatorsdk.operator.api.config.informer.InformerEventSourceConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.processing.event.ResourceID;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import io.javaoperatorsdk.operator.processing.event.source.inbound.SimpleInboundEventSource;
import io.javaoperatorsdk.operator.processing.event.source.informer.InformerEventSource;
import io.javaoperatorsdk.operator.processing.event.source.informer.TransformingItemStore;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The informers and their stores. Each kind is watched once, and every store updates the shared {@link FleetCache}
 * before the SDK sees the event.
 *
 * <p>An informer triggers its own reconciler through a mapper. If a change also concerns another reconciler, as a
 * node's progress concerns its policy, the cache triggers that one through an inbound event source. A second informer
 * would double the traffic and the memory.
 */
public final class Informers implements FleetCache.Triggers {
    static final String OPERAND_SELECTOR = "%s=%s,%s!=%s"
            .formatted(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER, AgentDaemonSet.NAME_LABEL, AgentDaemonSet.NAME);

    /** A Node can have 30 KB. The client holds a page several times while it parses it, and keeps the last one. */
    static final long LIST_PAGE = 50;

    /** One ConfigMap can have a megabyte. */
    private static final long CONFIG_MAP_PAGE = 10;

    private final FleetCache cache = new FleetCache(this);
    private final SimpleInboundEventSource<Node> nodeTriggers = new SimpleInboundEventSource<>();
    private final SimpleInboundEventSource<GpuNodePolicy> policyTriggers = new SimpleInboundEventSource<>();
    private final AgentDaemonSet agents;
    private final GpuDiscovery discovery;

    /** The stored pods of one node share a spec that holds only the node's name. */
    private final LoadingCache<String, PodSpec> podSpecs = Caffeine.newBuilder()
            .weakValues()
            .build(node -> new PodSpecBuilder().withNodeName(node).build());

    /**
     * Passes each object to the cache, or null for a deleted one, and then stores its transformed form. A transformation
     * must shrink the object in place, because the informer queues an event with that object until the whole list is read.
     */
    private static final class CacheUpdatingStore<R extends HasMetadata> extends TransformingItemStore<R> {
        private final BiConsumer<String, @Nullable R> update;

        CacheUpdatingStore(BiConsumer<String, @Nullable R> update, UnaryOperator<R> transformation) {
            super(transformation);
            this.update = update;
        }

        @Override
        public R put(String key, R resource) {
            update.accept(key, resource);
            return super.put(key, resource);
        }

        @Override
        public R remove(String key) {
            update.accept(key, null);
            return super.remove(key);
        }
    }

    Informers(AgentDaemonSet agents, GpuDiscovery discovery) {
        this.agents = agents;
        this.discovery = discovery;
    }

    FleetCache cache() {
        return cache;
    }

    AgentDaemonSet agentDaemonSet() {
        return agents;
    }

    EventSource<?, Node> nodeTriggers() {
        return nodeTriggers;
    }

    EventSource<?, GpuNodePolicy> policyTriggers() {
        return policyTriggers;
    }

    @Override
    public void node(String name) {
        nodeTriggers.propagateEvent(new ResourceID(name));
    }

    @Override
    public void policy(String name) {
        policyTriggers.propagateEvent(new ResourceID(name));
    }

    /** The Node is trimmed in place, so that the cache and the store share its labels and annotations. */
    ItemStore<Node> nodeStore() {
        return new CacheUpdatingStore<>(this::putNode, node -> node);
    }

    ItemStore<GpuNodePolicy> policyStore() {
        return new CacheUpdatingStore<>(cache::putPolicy, Informers::showFinalizerIfUninstalling);
    }

    ItemStore<DaemonSet> daemonSetStore() {
        return new CacheUpdatingStore<>(this::putDaemonSet, set -> set);
    }

    ItemStore<Pod> podStore() {
        return new CacheUpdatingStore<>(this::putPod, this::toReference);
    }

    /** A GpuNode triggers the Node of the same name. */
    EventSource<GpuNode, Node> gpuNodes(EventSourceContext<Node> context) {
        var config = InformerEventSourceConfiguration.from(GpuNode.class, Node.class)
                .withItemStore(new CacheUpdatingStore<GpuNode>(cache::putGpuNode, gpuNode -> gpuNode))
                .withInformerListLimit(LIST_PAGE)
                .withSecondaryToPrimaryMapper(gpuNode -> Set.of(ResourceID.fromResource(gpuNode)))
                .withPrimaryToSecondaryMapper(node -> Set.of(ResourceID.fromResource(node)));
        return new InformerEventSource<>(config.build(), context);
    }

    /** An agent's pod, or a pod that may use a GPU, triggers the Node that it runs on. */
    EventSource<Pod, Node> pods(EventSourceContext<Node> context) {
        var config = InformerEventSourceConfiguration.from(Pod.class, Node.class)
                .withItemStore(podStore())
                .withInformerListLimit(Pages.SIZE)
                .withWatchAllNamespaces()
                // If the informer missed the deletion, it has only the stored pod, which the mapper can judge.
                .withOnDeleteFilter((pod, missed) -> missed || concernsItsNode(pod))
                .withSecondaryToPrimaryMapper(Informers::nodeOf)
                // Pods are read from the cache. Without this mapper, the SDK would keep an index of its own.
                .withPrimaryToSecondaryMapper(node -> Set.of());
        return new InformerEventSource<>(config.build(), context);
    }

    /** Only the hashes of a ConfigMap are kept. The cache triggers the policies if they have changed. */
    EventSource<ConfigMap, GpuNodePolicy> configMaps(EventSourceContext<GpuNodePolicy> context) {
        var config = InformerEventSourceConfiguration.from(ConfigMap.class, GpuNodePolicy.class)
                .withItemStore(new CacheUpdatingStore<>(this::putConfigMap, Informers::withoutContents))
                .withInformerListLimit(CONFIG_MAP_PAGE)
                .withNamespaces(agents.namespace())
                .withSecondaryToPrimaryMapper(configMap -> Set.of())
                .withPrimaryToSecondaryMapper(policy -> Set.of());
        return new InformerEventSource<>(config.build(), context);
    }

    EventSource<KubeVirt, Node> kubeVirt(EventSourceContext<Node> context) {
        return new KubeVirtWatch(context.getClient(), cache::putKubeVirt);
    }

    /** All nodes share the agents' DaemonSet, so one node is enough to repair it. */
    EventSource<DaemonSet, Node> agents(EventSourceContext<Node> context) {
        return agents.watch(
                context,
                set -> cache.nodes().stream()
                        .filter(node -> node.labels().containsKey(WellKnownKeys.AGENT_LABEL)
                                && cache.managedNode(node).needsAgent())
                        .limit(1)
                        .map(node -> new ResourceID(node.name()))
                        .collect(Collectors.toSet()));
    }

    static boolean isMoreThanHeartbeat(Node after, Node before) {
        return NodeView.of(after).differsFrom(NodeView.of(before));
    }

    boolean concernsItsNode(Pod pod) {
        return pod.getSpec().getNodeName() != null && (agents.runs(pod) || PodView.mayUseGpu(pod));
    }

    static Set<ResourceID> nodeOf(Pod pod) {
        var spec = pod.getSpec();
        return spec == null ? Set.of() : Set.of(new ResourceID(spec.getNodeName()));
    }

    /** Removes what no decision reads. Nodes have most labels in common, so they share the strings. */
    private static Node trim(Node node) {
        var metadata = node.getMetadata();
        // A finalizer can keep a deleted Node for a long time, and the SDK would no longer reconcile it.
        metadata.setDeletionTimestamp(null);
        metadata.setAnnotations(metadata.getAnnotations().entrySet().stream()
                .filter(annotation -> LeanListInterceptor.isRead(annotation.getKey()))
                .collect(Collectors.toUnmodifiableMap(
                        annotation -> annotation.getKey().intern(), Informers::trimmedValue)));
        metadata.setLabels(metadata.getLabels().entrySet().stream()
                .collect(Collectors.toUnmodifiableMap(
                        label -> label.getKey().intern(),
                        label -> label.getValue().intern())));
        var status = node.getStatus();
        if (status != null) {
            status.getConditions()
                    .removeIf(
                            condition -> !Set.of("Ready", Condition.GPU_HEALTHY).contains(condition.getType()));
            // Only an extended resource can be a GPU, and its name has a slash.
            status.getAllocatable().keySet().removeIf(name -> !name.contains("/"));
            status.getCapacity().keySet().removeIf(name -> !name.contains("/"));
        }

        return node;
    }

    /** The two lists of GPU labels are long, and are the same on most nodes of a pool. */
    private static String trimmedValue(Map.Entry<String, String> annotation) {
        var value = annotation.getValue();
        if (NodeFeatureDiscovery.isLabelList(annotation.getKey())) {
            return NodeFeatureDiscovery.shorten(value).intern();
        }
        return annotation.getKey().equals(WellKnownKeys.LABELS) ? value.intern() : value;
    }

    /**
     * The SDK adds the finalizer to every policy that lacks it, but a policy that the uninstall hook has released must
     * stay without it. The SDK's copy of such a policy therefore always shows the finalizer.
     */
    private static GpuNodePolicy showFinalizerIfUninstalling(GpuNodePolicy policy) {
        if (!policy.leaving() || policy.isMarkedForDeletion()) {
            return policy;
        }
        var copy = policy.with(policy.getStatus());
        copy.setMetadata(policy.getMetadata().edit().build());
        copy.addFinalizer(WellKnownKeys.FINALIZER);
        return copy;
    }

    private void putNode(String name, @Nullable Node node) {
        var view = node == null ? null : NodeView.of(trim(node));
        cache.putNode(name, view);
        discovery.putNode(name, view);
    }

    private void putDaemonSet(String key, @Nullable DaemonSet set) {
        var operandSet = Optional.ofNullable(set).flatMap(OperandDaemonSet::of);
        cache.putOperandSet(nameIn(key), operandSet.orElse(null));
    }

    private void putConfigMap(String key, @Nullable ConfigMap configMap) {
        cache.putConfigMap(nameIn(key), configMap == null ? null : ConfigMapDigest.of(configMap));
    }

    private static ConfigMap withoutContents(ConfigMap configMap) {
        configMap.setMetadata(new ObjectMeta());
        configMap.setData(Map.of());
        configMap.setBinaryData(Map.of());
        return configMap;
    }

    private void putPod(String key, @Nullable Pod pod) {
        cache.putPod(key, pod != null && concernsItsNode(pod) ? placed(pod) : null);
        if (key.startsWith(agents.namespace() + "/")) {
            cache.putStartingPod(key, pod == null ? null : StartingPod.of(pod).orElse(null));
            discovery.putPod(nameIn(key), pod);
        }
    }

    /** Returns null for a pod that has finished. */
    private FleetCache.@Nullable PlacedPod placed(Pod pod) {
        var views = PodView.of(List.of(pod));
        boolean readyAgent = agents.runs(pod) && PodView.isReady(pod);
        return views.isEmpty() ? null : new FleetCache.PlacedPod(pod.getSpec().getNodeName(), views.get(0), readyAgent);
    }

    /** Keeps only the pod's node, and only if it concerns that node. The store adds the name and the version. */
    private Pod toReference(Pod pod) {
        pod.setSpec(concernsItsNode(pod) ? podSpecs.get(pod.getSpec().getNodeName()) : null);
        pod.setStatus(null);
        pod.setApiVersion("v1");
        pod.setKind("Pod");
        // A cluster can have 150,000 pods, so even their empty collections are shared.
        pod.setAdditionalProperties(Map.of());
        var metadata = new ObjectMeta();
        metadata.setAdditionalProperties(Map.of());
        metadata.setAnnotations(Map.of());
        metadata.setLabels(Map.of());
        metadata.setFinalizers(List.of());
        metadata.setManagedFields(List.of());
        metadata.setOwnerReferences(List.of());
        pod.setMetadata(metadata);
        return pod;
    }

    private static String nameIn(String key) {
        return key.substring(key.indexOf('/') + 1);
    }
}
