package dev.gpunode.operator.uninstall;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.operator.cluster.AgentDaemonSet;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** The stages of an uninstall. It may be killed at any point and run again. Nothing is removed while a node has an open transition. */
record Uninstall(KubernetesClient client, String namespace, Instant deadline, Consumer<String> say) {

    private static final Duration POLL = Duration.ofSeconds(1);
    private static final Duration TO_STOP = Duration.ofSeconds(30);

    /** Returns what stood in the way at the deadline. */
    List<String> run() throws InterruptedException {
        try (var standstill = new LeaseHold(client, namespace)) {
            // An earlier run may still be holding the operator, whose answer is needed.
            standstill.release();
            var policies = await(this::unleftPolicies, deadline);
            if (!policies.isEmpty()) {
                return policies;
            }
            say.accept("Every policy has left its nodes.");
            standstill.begin();
            var nodes = await(
                    this::busyNodes,
                    Collections.max(List.of(deadline, Instant.now().plus(TO_STOP))));
            if (nodes.isEmpty()) {
                standstill.confirm();
                client.apps()
                        .daemonSets()
                        .inNamespace(namespace)
                        .withName(AgentDaemonSet.NAME)
                        .delete();
                await(() -> podsOf(AgentDaemonSet.NAME), Instant.now().plus(TO_STOP));
                new UninstallCleanup(client, namespace, say).remove();
                standstill.outlast();
                policies().forEach(policy -> annotate(policy, "null"));
            }
            return nodes;
        }
    }

    private List<String> unleftPolicies() {
        var unleft = new ArrayList<String>();
        for (var policy : policies()) {
            var ready = Condition.find(policy.getStatus().conditions(), Condition.READY)
                    .filter(condition -> policy.leaving());
            if (!policy.leaving()) {
                annotate(policy, "\"true\"");
            }
            if (policy.hasFinalizer(WellKnownKeys.FINALIZER)
                    || ready.filter(condition -> Reason.of(condition.reason()) == Reason.LEFT)
                            .isEmpty()) {
                unleft.add("Policy " + policy.name() + ": "
                        + ready.filter(condition -> Reason.of(condition.reason()) == Reason.LEAVING)
                                .map(Condition::message)
                                .orElse("the operator has not answered. Look at its pod."));
            }
        }
        return unleft;
    }

    /** An agent that has answered opens no journal any more. One that is not running cannot. */
    private List<String> busyNodes() {
        var gpuNodes = client.resources(GpuNode.class).list().getItems();
        var running = pods(AgentDaemonSet.NAME).stream()
                .filter(PodView::isReady)
                .map(pod -> pod.getSpec().getNodeName())
                .collect(Collectors.toSet());
        var busy = new ArrayList<String>();
        for (var gpuNode : gpuNodes) {
            if (!gpuNode.getSpec().equals(GpuNodeSpec.UNINSTALLING)
                    || !gpuNode.unknowns().inSpec().isEmpty()) {
                client.resource(gpuNode)
                        .patch(
                                PatchContext.of(PatchType.JSON),
                                "[{\"op\": \"add\", \"path\": \"/spec\", \"value\": {\"uninstalling\": true}}]");
            }
            if (running.contains(gpuNode.name()) && !UninstallCleanup.hasStoodDown(gpuNode)) {
                busy.add("The agent on node " + gpuNode.name() + " has not finished. See: kubectl gpunode why "
                        + gpuNode.name());
            }
        }
        client.nodes().withLabel(WellKnownKeys.AGENT_LABEL).list().getItems().stream()
                .map(NodeView::of)
                .filter(NodeView::hasJournal)
                .forEach(node -> busy.add("Node " + node.name()
                        + " has an open transition. Bring its agent back, or run: kubectl gpunode repair "
                        + node.name()));
        return busy;
    }

    private void annotate(GpuNodePolicy policy, String json) {
        client.resource(policy)
                .patch(
                        PatchContext.of(PatchType.JSON_MERGE),
                        "{\"metadata\": {\"annotations\": {\"" + WellKnownKeys.UNINSTALLING + "\": " + json + "}}}");
    }

    private List<GpuNodePolicy> policies() {
        return client.resources(GpuNodePolicy.class).list().getItems();
    }

    private List<String> podsOf(String app) {
        return pods(app).stream().map(pod -> pod.getMetadata().getName()).toList();
    }

    private List<Pod> pods(String app) {
        return client.pods()
                .inNamespace(namespace)
                .withLabel(AgentDaemonSet.NAME_LABEL, app)
                .list()
                .getItems();
    }

    /** Asks until nothing is outstanding or the time is up, and returns the last answer. */
    private static List<String> await(Supplier<List<String>> outstanding, Instant until) throws InterruptedException {
        while (true) {
            List<String> answer;
            try {
                answer = outstanding.get();
            } catch (KubernetesClientException e) {
                answer = List.of("The API server said: " + ApiClients.describe(e));
            }
            if (answer.isEmpty() || Instant.now().isAfter(until)) {
                return answer;
            }
            Thread.sleep(POLL.toMillis());
        }
    }
}
