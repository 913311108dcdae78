package dev.gpunode.operator.controllers;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.operator.cluster.AgentDaemonSet;
import dev.gpunode.operator.cluster.AgentSettings;
import dev.gpunode.operator.cluster.Fabric8ClusterClient;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterCache;
import dev.gpunode.operator.reconcile.Passes;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.config.ControllerConfigurationOverrider;
import io.javaoperatorsdk.operator.api.config.LeaderElectionConfigurationBuilder;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;
import io.javaoperatorsdk.operator.processing.event.rate.LinearRateLimiter;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import io.javaoperatorsdk.operator.processing.retry.GenericRetry;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** The reconcilers under one leader election, and the cache that they share. No pass runs before every watch has listed. */
public record Controllers(Operator operator, ClusterCache cache, OperatorMetrics activity) {
    public static final String LEASE = "gpunode-operator";

    private static final int THREADS = 8;
    private static final Duration JUST_AFTER = Duration.ofMillis(20);

    /** A process that loses the lease exits. One that restarts under the same identity has it back at once. */
    public static Controllers assemble(
            KubernetesClient client,
            KubernetesClient whole,
            AgentSettings settings,
            ImageRegistryOverride images,
            String identity,
            Clock clock) {
        var activity = new OperatorMetrics();
        var election = LeaderElectionConfigurationBuilder.aLeaderElectionConfiguration(LEASE)
                .withLeaseNamespace(settings.namespace())
                .withIdentity(identity)
                .withLeaderCallbacks(activity.onElection())
                .build();
        var operator = new Operator(sdk -> sdk.withKubernetesClient(client)
                .withLeaderElectionConfiguration(election)
                .withMetrics(activity)
                // As long as the chart's startup probe waits. Thousands of nodes on a busy server can outlast the usual
                // two minutes.
                .withCacheSyncTimeout(Duration.ofMinutes(5))
                .withConcurrentReconciliationThreads(THREADS));
        var agents = new AgentDaemonSet(whole, settings);
        var pods = new OperandPods(settings.namespace(), images);
        var watches = new Watches(agents);
        var passes = new Passes(
                watches.cache,
                new Fabric8ClusterClient(client, whole, agents, pods, clock),
                pods,
                clock,
                () -> UUID.randomUUID().toString().substring(0, 8));
        operator.register(
                new Sets(watches, passes, clock),
                sets -> fed(sets, watches.daemonSets())
                        .settingNamespace(settings.namespace())
                        .withLabelSelector(WellKnownKeys.MANAGED_BY + "=" + WellKnownKeys.MANAGER));
        operator.register(new Nodes(watches, passes, clock), nodes -> fed(nodes, watches.nodes()));
        operator.register(
                new Policies(watches, passes, clock),
                policies -> fed(policies, watches.policies())
                        .withRateLimiter(new LinearRateLimiter(Duration.ofMillis(200), 1)));
        return new Controllers(operator, watches.cache, activity);
    }

    /** The cache decides which updates matter. By default the SDK gives up after five tries, which would strand a node. */
    private static <P extends HasMetadata> ControllerConfigurationOverrider<P> fed(
            ControllerConfigurationOverrider<P> controller, Feed<P> feed) {
        return controller
                .withItemStore(feed)
                .withInformerListLimit(Fabric8ClusterClient.PAGE)
                .withGenerationAware(false)
                .withOnUpdateFilter((after, before) -> false)
                .withRetry(new GenericRetry()
                        .withoutMaxAttempts()
                        .setInitialInterval(500)
                        .setMaxInterval(15_000));
    }

    private static <P extends HasMetadata> UpdateControl<P> againAt(Optional<Instant> time, Clock clock) {
        var control = UpdateControl.<P>noUpdate();
        return time.map(at -> control.rescheduleAfter(
                        Math.max(0, Duration.between(clock.instant(), at).toMillis()) + JUST_AFTER.toMillis()))
                .orElse(control);
    }

    private record Nodes(Watches watches, Passes passes, Clock clock) implements Reconciler<Node> {
        @Override
        public List<EventSource<?, Node>> prepareEventSources(EventSourceContext<Node> context) {
            var sources = new ArrayList<>(watches.others(context));
            sources.add(watches.nodeQueue);
            return sources;
        }

        @Override
        public UpdateControl<Node> reconcile(Node node, Context<Node> context) {
            return againAt(passes.node(node.getMetadata().getName()), clock);
        }
    }

    private record Policies(Watches watches, Passes passes, Clock clock) implements Reconciler<GpuNodePolicy> {
        @Override
        public List<EventSource<?, GpuNodePolicy>> prepareEventSources(EventSourceContext<GpuNodePolicy> context) {
            return List.of(watches.policyQueue);
        }

        @Override
        public UpdateControl<GpuNodePolicy> reconcile(GpuNodePolicy policy, Context<GpuNodePolicy> context) {
            return againAt(passes.policy(policy.name()), clock);
        }
    }

    private record Sets(Watches watches, Passes passes, Clock clock) implements Reconciler<DaemonSet> {
        @Override
        public List<EventSource<?, DaemonSet>> prepareEventSources(EventSourceContext<DaemonSet> context) {
            return List.of(watches.setQueue);
        }

        @Override
        public UpdateControl<DaemonSet> reconcile(DaemonSet set, Context<DaemonSet> context) {
            return againAt(passes.operandSet(set.getMetadata().getName()), clock);
        }
    }
}
