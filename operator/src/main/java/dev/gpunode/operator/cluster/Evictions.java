package dev.gpunode.operator.cluster;

import dev.gpunode.core.cluster.PodView;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.policy.v1.EvictionBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** Asks pods to leave through the Eviction API, once each, so that disruption budgets have their say. */
public record Evictions(KubernetesClient client, EventRecorder events) {

    /** Stops at the first refusal, and returns its cause by the pod's uid. */
    public Map<String, String> evict(String node, List<PodView> pods) {
        for (var pod : pods) {
            try {
                post(pod, List.of());
                var subject = new PodBuilder()
                        .withMetadata(named(pod).withUid(pod.uid()).build())
                        .build();
                events.record(
                        subject, false, "EvictedForGpuChange", "gpunode is changing the GPUs of node " + node + ".");
            } catch (KubernetesClientException e) {
                if (isRefusal(e)) {
                    return Map.of(pod.uid(), why(e));
                }
            }
        }
        return Map.of();
    }

    /** Why these pods could not all be evicted now, by the uid of each that is in the way. */
    public Map<String, String> dryRun(String node, List<PodView> pods) {
        var refusals = new HashMap<String, String>();
        for (var pod : pods) {
            try {
                post(pod, List.of("All"));
            } catch (KubernetesClientException e) {
                if (isRefusal(e)) {
                    refusals.put(pod.uid(), why(e));
                }
            }
        }
        if (refusals.isEmpty()) {
            pods.stream()
                    .collect(Collectors.groupingBy(
                            PodView::namespace, Collectors.mapping(PodView::uid, Collectors.toSet())))
                    .forEach((namespace, uids) -> refusals.putAll(together(node, namespace, uids)));
        }
        return refusals;
    }

    /** A dry run spends nothing of a budget, so pods that share one can each pass although not all may go. */
    private Map<String, String> together(String node, String namespace, Set<String> uids) {
        if (uids.size() < 2) {
            return Map.of();
        }
        try {
            var budgets = client.policy()
                    .v1()
                    .podDisruptionBudget()
                    .inNamespace(namespace)
                    .list()
                    .getItems();
            if (budgets.isEmpty()) {
                return Map.of();
            }
            var pods = client.pods()
                    .inNamespace(namespace)
                    .withField("spec.nodeName", node)
                    .list()
                    .getItems();
            return DisruptionBudgets.overdrawn(
                    budgets,
                    pods.stream()
                            .filter(pod -> uids.contains(pod.getMetadata().getUid()))
                            .toList());
        } catch (KubernetesClientException e) {
            var why = "its disruption budgets could not be read: " + ApiClients.describe(e);
            return uids.stream().collect(Collectors.toMap(uid -> uid, uid -> why));
        }
    }

    private void post(PodView pod, List<String> dryRun) {
        var eviction = new EvictionBuilder()
                .withMetadata(named(pod).build())
                .withDeleteOptions(new DeleteOptionsBuilder()
                        .withDryRun(dryRun)
                        .withNewPreconditions()
                        .withUid(pod.uid())
                        .endPreconditions()
                        .build())
                .build();
        // The typed call turns a refusal into a bare false, and loses the budget's name. Admission webhooks, such as
        // KubeVirt's, learn of a dry run from the query.
        client.raw(
                "/api/v1/namespaces/" + pod.namespace() + "/pods/" + pod.name() + "/eviction"
                        + (dryRun.isEmpty() ? "" : "?dryRun=All"),
                "POST",
                eviction);
    }

    private static ObjectMetaBuilder named(PodView pod) {
        return new ObjectMetaBuilder().withNamespace(pod.namespace()).withName(pod.name());
    }

    /** A conflict means that another pod has that name now. */
    private static boolean isRefusal(KubernetesClientException answer) {
        return !ApiClients.isGone(answer) && !ApiClients.isConflict(answer);
    }

    private static String why(KubernetesClientException refusal) {
        return Optional.ofNullable(refusal.getStatus())
                .map(status -> status.getDetails())
                .flatMap(details -> details.getCauses().stream().findFirst())
                .map(cause -> cause.getMessage())
                .orElse(ApiClients.describe(refusal));
    }
}
