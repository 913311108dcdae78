package dev.gpunode.operator.uninstall;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.operator.controllers.AgentDaemonSet;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.Pages;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.utils.KubernetesResourceUtil;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Prepares the cluster for the removal of gpunode. It can be killed at any point and run again. Nothing is removed while
 * a node has an open transition.
 */
record Uninstall(KubernetesClient client, String namespace, Instant deadline, Consumer<String> out) {
    private static final Duration POLL_INTERVAL = Duration.ofSeconds(1);
    private static final Duration AGENT_STOP_TIMEOUT = Duration.ofSeconds(30);

    /** Returns what still blocked the uninstall at the deadline. */
    List<String> run(LeaseHold lease) throws InterruptedException {
        // An earlier run may still hold the lease, but the operator must release the nodes.
        lease.release();
        var blockers = await(this::releasePolicies, deadline);
        if (!blockers.isEmpty()) {
            return blockers;
        }
        out.accept("Every policy has released its nodes.");
        lease.acquire();
        var earliest = Instant.now().plus(AGENT_STOP_TIMEOUT);
        blockers = await(this::stopAgents, Collections.max(List.of(deadline, earliest)));
        if (!blockers.isEmpty()) {
            return blockers;
        }
        lease.confirm();
        var daemonSets = client.apps().daemonSets().inNamespace(namespace);
        daemonSets.withName(AgentDaemonSet.NAME).delete();
        await(
                () -> agentPods().map(KubernetesResourceUtil::getName).toList(),
                Instant.now().plus(AGENT_STOP_TIMEOUT));
        new UninstallCleanup(client, namespace, out).run();
        lease.keepUntilRemoval();
        policies().forEach(policy -> annotate(policy, "null"));
        return List.of();
    }

    /** Asks the operator to release the nodes of every policy, and returns the policies that are not finished. */
    private List<String> releasePolicies() {
        var pending = new ArrayList<String>();
        for (var policy : policies()) {
            var ready = Condition.find(policy.getStatus().conditions(), Condition.READY)
                    .orElse(null);
            var reason = ready != null && policy.leaving() ? Reason.of(ready.reason()) : Reason.UNKNOWN;
            if (!policy.leaving()) {
                annotate(policy, "\"true\"");
            }
            if (ready != null && reason == Reason.LEAVING) {
                pending.add("Policy " + policy.name() + ": " + ready.message());
            } else if (reason != Reason.LEFT || policy.hasFinalizer(WellKnownKeys.FINALIZER)) {
                pending.add("Policy " + policy.name() + ": the operator has not answered. Check its pod.");
            }
        }
        return pending;
    }

    /**
     * Tells every agent to stop, and returns the nodes that are still busy. An agent that has confirmed opens no more
     * journals, and an agent that is not running cannot open one.
     */
    private List<String> stopAgents() {
        var gpuNodes = client.resources(GpuNode.class).list().getItems();
        var ready = agentPods().filter(PodView::isReady);
        var running = ready.map(pod -> pod.getSpec().getNodeName()).collect(Collectors.toSet());
        var busy = new ArrayList<String>();
        for (var gpuNode : gpuNodes) {
            if (!gpuNode.getSpec().equals(GpuNodeSpec.UNINSTALLING)
                    || !gpuNode.unknowns().inSpec().isEmpty()) {
                var patch = "[{\"op\": \"add\", \"path\": \"/spec\", \"value\": {\"uninstalling\": true}}]";
                client.resource(gpuNode).patch(PatchContext.of(PatchType.JSON), patch);
            }
            if (running.contains(gpuNode.name()) && !UninstallCleanup.hasAgentStopped(gpuNode)) {
                busy.add("The agent on node %1$s has not finished. See: kubectl gpunode why %1$s"
                        .formatted(gpuNode.name()));
            }
        }
        Pages.forEach(client.nodes().withLabel(WellKnownKeys.AGENT_LABEL), node -> {
            if (NodeView.of(node).hasJournal()) {
                busy.add("Node %1$s has an open transition. Restart its agent, or run: kubectl gpunode repair %1$s"
                        .formatted(node.getMetadata().getName()));
            }
        });
        return busy;
    }

    private void annotate(GpuNodePolicy policy, String json) {
        var patch = "{\"metadata\": {\"annotations\": {\"%s\": %s}}}".formatted(WellKnownKeys.UNINSTALLING, json);
        client.resource(policy).patch(PatchContext.of(PatchType.JSON_MERGE), patch);
    }

    private List<GpuNodePolicy> policies() {
        return client.resources(GpuNodePolicy.class).list().getItems();
    }

    private Stream<Pod> agentPods() {
        var pods = client.pods().inNamespace(namespace).withLabel(AgentDaemonSet.NAME_LABEL, AgentDaemonSet.NAME);
        return pods.list().getItems().stream();
    }

    /** Polls until nothing is pending or the time is up, and returns the last result. */
    private static List<String> await(Supplier<List<String>> pending, Instant until) throws InterruptedException {
        while (true) {
            List<String> result;
            try {
                result = pending.get();
            } catch (KubernetesClientException e) {
                result = List.of("A request to the API server failed: " + ApiClients.describe(e));
            }
            if (result.isEmpty() || Instant.now().isAfter(until)) {
                return result;
            }
            Thread.sleep(POLL_INTERVAL.toMillis());
        }
    }
}
