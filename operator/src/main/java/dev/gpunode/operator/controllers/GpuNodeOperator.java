package dev.gpunode.operator.controllers;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.operator.cluster.Fabric8ClusterClient;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterCache;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderCallbacks;
import io.fabric8.kubernetes.client.informers.cache.ItemStore;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.config.Cloner;
import io.javaoperatorsdk.operator.api.config.ControllerConfigurationOverrider;
import io.javaoperatorsdk.operator.api.config.LeaderElectionConfigurationBuilder;
import io.javaoperatorsdk.operator.api.monitoring.Metrics;
import io.javaoperatorsdk.operator.processing.event.rate.LinearRateLimiter;
import io.javaoperatorsdk.operator.processing.retry.GenericRetry;
import java.time.Clock;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Registers the three reconcilers with java-operator-sdk, under one leader election. The SDK joins the election only
 * after every informer has listed its objects, so a leader's cache is complete.
 */
public record GpuNodeOperator(Operator sdk, ClusterCache cache, BooleanSupplier leading) {
    public static final String LEASE = "gpunode-operator";

    private static final int THREADS = 8;

    /** The chart's startup probe waits this long. Listing thousands of nodes can exceed the default of two minutes. */
    private static final Duration CACHE_SYNC_TIMEOUT = Duration.ofMinutes(5);

    /** Every node's progress triggers its policy, so the policy handles these events in batches. */
    private static final Duration POLICY_INTERVAL = Duration.ofMillis(200);

    /**
     * A process that loses the lease exits. If it restarts with the same identity, it has the lease again at once.
     *
     * @param lean the client for the informers, which skips fields that no decision reads
     * @param whole the client for DaemonSets and pods that the operator writes
     * @param discover whether to search new nodes for GPUs
     * @param fleetLimit the maxUnavailable of all policies together, if there is one
     */
    public static GpuNodeOperator create(
            KubernetesClient lean,
            KubernetesClient whole,
            AgentSettings agents,
            ImageRegistryOverride images,
            boolean discover,
            @Nullable Budget fleetLimit,
            String identity,
            Metrics metrics) {
        var clock = Clock.systemUTC();
        var discovery = new GpuDiscovery(whole, agents, discover, clock);
        var informers = new Informers(new AgentDaemonSet(whole, agents), discovery);
        var leading = new AtomicBoolean();
        Runnable lead = () -> {
            leading.set(true);
            discovery.start(node -> informers.cache().managedNode(node).needsAgent());
        };
        var election = LeaderElectionConfigurationBuilder.aLeaderElectionConfiguration(LEASE)
                .withLeaseNamespace(agents.namespace())
                .withIdentity(identity)
                .withLeaderCallbacks(new LeaderCallbacks(lead, () -> leading.set(false), id -> {}))
                .build();
        var sdk = new Operator(config -> config.withKubernetesClient(lean)
                .withLeaderElectionConfiguration(election)
                .withMetrics(metrics)
                .withResourceCloner(new NodesAreNotCloned(lean.getKubernetesSerialization()))
                .withCacheSyncTimeout(CACHE_SYNC_TIMEOUT)
                .withConcurrentReconciliationThreads(THREADS)
                .withUseSSAToPatchPrimaryResource(false)
                .withPreviousAnnotationForDependentResources(false));

        var pods = new OperandPods(agents.namespace(), images);

        var cluster = new Fabric8ClusterClient(lean, whole, pods, clock);
        var reconcilers = Reconcilers.create(
                informers, informers.cache(), cluster, pods, clock, GpuNodeOperator::newGrantId, fleetLimit);

        sdk.register(
                reconcilers.operands(),
                config -> withDefaults(config, informers.daemonSetStore())
                        .settingNamespace(agents.namespace())
                        .withLabelSelector(Informers.OPERAND_SELECTOR));
        sdk.register(
                reconcilers.nodes(),
                config ->
                        withDefaults(config, informers.nodeStore()).withOnUpdateFilter(Informers::isMoreThanHeartbeat));
        sdk.register(
                reconcilers.policies(),
                config -> withDefaults(config, informers.policyStore())
                        .withRateLimiter(new LinearRateLimiter(POLICY_INTERVAL, 1)));
        return new GpuNodeOperator(sdk, informers.cache(), leading::get);
    }

    private static <P extends HasMetadata> ControllerConfigurationOverrider<P> withDefaults(
            ControllerConfigurationOverrider<P> config, ItemStore<P> store) {
        // By default the SDK gives up after five retries, which would leave a node stuck.
        var retry =
                new GenericRetry().withoutMaxAttempts().setInitialInterval(500).setMaxInterval(15_000);
        return config.withItemStore(store)
                .withInformerListLimit(Informers.LIST_PAGE)
                .withFieldManager(WellKnownKeys.MANAGER)
                .withRetry(retry);
    }

    /** The SDK gives each reconcile a copy of its object. No reconcile changes its Node, which is large. */
    private record NodesAreNotCloned(KubernetesSerialization json) implements Cloner {
        @Override
        public <R extends HasMetadata> R clone(R object) {
            return object instanceof Node ? object : json.clone(object);
        }
    }

    private static String newGrantId() {
        return UUID.randomUUID().toString().substring(0, 8);
    }
}
